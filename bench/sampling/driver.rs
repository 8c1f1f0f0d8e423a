// What driver.c is to the C programs.
fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let mut checksum = 0u64;
    for path in &arguments[2..] {
        let contents = std::fs::read_to_string(path).unwrap();
        for _ in 0..arguments[1].parse().unwrap() {
            checksum = checksum.wrapping_mul(31).wrapping_add(process(&contents) as u64);
        }
    }
    println!("{checksum}");
}
