//! Allocations whose sizes are known, and then some work.

#[inline(never)]
fn keep_boxes(count: usize) -> usize {
    (0..count).map(|i| Box::leak(Box::new([i as u8; 1000])).as_ptr() as usize & 1).sum()
}

#[inline(never)]
fn drop_vector(size: usize) -> usize {
    let zeros = vec![0u8; size];
    unsafe { std::ptr::read_volatile(&zeros[size / 2]) as usize }
}

#[inline(never)]
fn churn(count: u32) -> u32 {
    (0..count).fold(1, |x, i| (x ^ x >> 7).wrapping_mul(2654435761).wrapping_add(i))
}

fn main() {
    let count = std::env::args().count() * 50;
    let total = keep_boxes(count) + drop_vector(count * 1000);
    println!("{} {}", total, churn(count as u32 * 1_000_000));
}
