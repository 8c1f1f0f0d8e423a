fn longest<'a>(words: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    words.filter(|word| !word.is_empty()).max_by_key(|word| word.len())
}

fn main() {
    let text: Vec<String> = std::env::args().collect();
    println!("{:?}", longest(text.iter().flat_map(|line| line.split('/'))));
}
