// A Rust program with known call chains.
use std::collections::BTreeMap;

#[inline(never)]
fn hot_loop(items: usize) -> usize {
    let mut prices = BTreeMap::new();
    for item in 0..items {
        prices.insert(format!("item {}", item), item);
    }
    prices.len()
}

#[inline(never)]
fn checkout(items: usize) -> usize {
    hot_loop(items) + 1
}

#[inline(never)]
fn serve(items: usize) {
    println!("ready");
    while checkout(items) > 0 {
        println!("round");
    }
}

fn main() {
    serve(10000 * std::env::args().count());
    println!("done");
}
