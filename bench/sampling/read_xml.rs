//! Parses XML with roxmltree, and walks the tree.
fn process(contents: &str) -> usize {
    let document = roxmltree::Document::parse(contents).unwrap();
    document.descendants().map(|node| node.attributes().len() + node.text().map_or(0, str::len)).sum()
}
include!("driver.rs");
