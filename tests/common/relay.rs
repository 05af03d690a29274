//! A stand-in for the network between two programs on loopback. It can be slow, and its open connections can go silent.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

pub struct Relay {
    pub port: u16,
    /// Only connections that were opened since this last changed carry anything.
    era: Arc<AtomicUsize>,
}

impl Relay {
    /// Relays to a port. What is sent towards it arrives after the delay.
    pub fn to(target: u16, delay: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), era: Arc::default() };
        let era = Arc::clone(&relay.era);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", target)) else { continue };
                carry(&client, &server, delay, &era);
                carry(&server, &client, Duration::ZERO, &era);
            }
        });
        relay
    }

    /// Makes the open connections carry nothing more, not even their end. New ones work.
    pub fn silence_open_connections(&self) {
        self.era.fetch_add(1, Ordering::Relaxed);
    }
}

fn carry(from: &TcpStream, to: &TcpStream, delay: Duration, era: &Arc<AtomicUsize>) {
    let (mut from, mut to, era) = (from.try_clone().unwrap(), to.try_clone().unwrap(), Arc::clone(era));
    let (own_era, (sender, receiver)) = (era.load(Ordering::Relaxed), mpsc::sync_channel::<(Instant, Vec<u8>)>(64));
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let _ = sender.send((Instant::now() + delay, buffer[..length].to_vec()));
        }
    });
    thread::spawn(move || {
        let is_alive = || era.load(Ordering::Relaxed) == own_era;
        for (due, bytes) in receiver.into_iter().filter(|_| is_alive()) {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            let _ = to.write_all(&bytes);
        }
        if is_alive() {
            let _ = to.shutdown(Shutdown::Both);
        }
    });
}
