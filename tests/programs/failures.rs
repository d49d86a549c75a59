// Panics in the way that its argument names.
struct Basket<T>(Vec<T>);

trait Priced {
    fn price(&self, index: usize) -> u32;
}

impl Priced for Basket<u32> {
    #[inline(never)]
    fn price(&self, index: usize) -> u32 {
        self.0[index] + 1
    }
}

#[inline(never)]
fn change(prices: &[u32]) -> u32 {
    prices.iter().map(|price| 10u32.checked_sub(*price).unwrap()).sum()
}

fn main() {
    let way = std::env::args().nth(1).unwrap();
    let basket = Basket(vec![11]);
    println!("{}", if way == "index" { basket.price(way.len()) } else { change(&basket.0) });
}
