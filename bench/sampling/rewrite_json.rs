//! Parses JSON with the json crate, and writes it again.
fn process(contents: &str) -> usize {
    json::parse(contents).unwrap().dump().len()
}
include!("driver.rs");
