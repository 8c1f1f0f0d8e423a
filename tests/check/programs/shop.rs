// A program, or a library, whose hottest function is `checksum`.
#[inline(never)]
fn checksum(mut state: u64, rounds: u64) -> u64 {
    for i in 0..rounds {
        state = (state ^ (state >> 29) ^ i).wrapping_mul(0xbf58476d1ce4e5b9);
        // EDIT
    }
    state
}

#[inline(never)]
pub fn price_order(order: u64) -> u64 {
    if order % 1000 == 999 {
        return std::hint::black_box(0);
    }
    order % 1000 + checksum(order, order % 64 + 20) % 2
}

pub fn main() {
    let n_orders: u64 = std::env::args().nth(1).unwrap().parse().unwrap();
    std::hint::black_box((0..n_orders).map(price_order).sum::<u64>());
}
