// Iterator chains, closures, trait objects and a recursive enum.
use std::collections::BTreeMap;

enum Tree {
    Leaf(u64),
    Fork(Box<Tree>, Box<Tree>),
}

fn grow(seed: u64, depth: u32) -> Tree {
    if depth == 0 || seed % 5 == 0 {
        return Tree::Leaf(seed);
    }
    Tree::Fork(Box::new(grow(seed / 2 + 1, depth - 1)), Box::new(grow(seed * 3 + 1, depth - 1)))
}

fn fold(tree: &Tree, combine: &dyn Fn(u64, u64) -> u64) -> u64 {
    match tree {
        Tree::Leaf(value) => (0..value % 16).map(|i| i * value).filter(|x| x % 3 != 0).sum(),
        Tree::Fork(left, right) => combine(fold(left, combine), fold(right, combine)),
    }
}

fn main() {
    let n: u64 = std::env::args().nth(1).map_or(100, |text| text.parse().unwrap());
    let combiners: [&dyn Fn(u64, u64) -> u64; 2] = [&|a, b| a.max(b), &|a, b| a.wrapping_mul(31) ^ b];
    let mut counts = BTreeMap::new();
    for round in 0..n {
        let value = fold(&grow(round, 6), combiners[(round % 2) as usize]);
        *counts.entry(value % 97).or_insert(0u64) += 1;
    }
    println!("{}", counts.iter().map(|(key, count)| key * count).sum::<u64>());
}
