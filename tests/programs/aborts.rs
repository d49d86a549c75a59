// Aborts in the way that its argument names.
use std::{env, panic, process, thread};

#[inline(never)]
fn recurse(depth: usize) -> usize {
    let local = [depth; 16];
    if depth == usize::MAX {
        return 0;
    }
    recurse(depth + 1) + unsafe { std::ptr::read_volatile(&local[depth % 16]) }
}

fn main() {
    let way = env::args().last().unwrap();
    match way.as_str() {
        "literal" => panic!("a literal"),
        "formatted" => panic!("no level {}", way),
        "index" => println!("{}", [1, 2, 3][way.len()]),
        "thread" => thread::spawn(move || panic!("in a {}", way)).join().unwrap(),
        "overflow" => println!("{}", recurse(0)),
        "caught" => drop(panic::catch_unwind(|| panic!("not this"))),
        _ => {}
    }
    process::abort();
}
