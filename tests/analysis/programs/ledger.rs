// Prices a day's orders. `checksum` is by far the hottest function, and `refund` never runs.
#[inline(never)]
fn checksum(mut state: u64, rounds: u64) -> u64 {
    for i in 0..rounds {
        state = (state ^ (state >> 29) ^ i).wrapping_mul(0xbf58476d1ce4e5b9);
        // EDIT
    }
    state
}

#[inline(never)]
fn price_order(order: u64) -> u64 {
    order % 1000 + checksum(order, order % 64 + 20) % 2
}

#[inline(never)]
fn refund(total: u64) {
    println!("refunding {total}");
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let total: u64 = (0..arguments[1].parse().unwrap()).map(price_order).sum();
    if arguments.len() > 2 {
        refund(total);
    }
    std::hint::black_box(total);
}
