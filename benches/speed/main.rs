//! `make bench`. Each table compares gpuveil with a floor or a peer, which take turns in the same run.
//! `make bench ONLY="check direct"` runs some of them.

#[path = "../../tests/common/mod.rs"]
mod common;

mod check;
mod direct;
mod exceptions;
mod faults;
mod floor;
mod inputs;
mod latency;
mod measure;
mod memory;
mod rendering;
mod scale;
mod scan;
mod secrets;
mod writes;

fn main() {
    let only: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if let [command, port, patch] = &only[..]
        && command == floor::COMMAND
    {
        return floor::serve(port, patch);
    }
    let tables = [
        ("latency", latency::run as fn()),
        ("writes", writes::run),
        ("direct", direct::run),
        ("exceptions", exceptions::run),
        ("secrets", secrets::run),
        ("scale", scale::run),
        ("sizes", memory::sizes),
        ("burst", memory::burst),
        ("soak", memory::soak),
        ("faults", faults::run),
        ("check", check::run),
        ("rendering", rendering::run),
        ("scan", scan::run),
    ];
    for (name, run) in tables {
        if only.is_empty() || only.iter().any(|only| only == name) {
            println!("\n## {name}");
            run();
        }
    }
}
