// Allocates known amounts through Rust's standard library.

#[no_mangle]
#[inline(never)]
fn dropped(size: usize) -> usize {
    (0..100).map(|_| unsafe { std::ptr::read_volatile(&vec![1u8; size].as_ptr()) } as usize % 2).sum()
}

#[no_mangle]
#[inline(never)]
fn forgotten(size: usize) -> usize {
    let block: &[u64] = vec![0u64; size].leak();
    unsafe { std::ptr::read_volatile(&block.as_ptr()) as usize % 2 }
}

fn main() {
    let size = 1000 * std::env::args().count();
    std::process::exit((dropped(size) + forgotten(size)) as i32);
}
