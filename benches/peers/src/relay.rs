//! A TCP relay on loopback that holds every byte back, as distance would.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{Mutex, mpsc},
    thread,
    time::{Duration, Instant},
};

static ONE_WAY: Mutex<Duration> = Mutex::new(Duration::ZERO);

/// For every relay, from now on.
pub fn set_round_trip(time: Duration) {
    *ONE_WAY.lock().expect("no holder panics") = time / 2;
}

/// Listens until the process ends, and gives the address to use in place of `target`.
pub fn start(target: SocketAddr) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            // A node that is not up yet is dialled again.
            _ = TcpStream::connect(target).and_then(|far| {
                forward(near.try_clone()?, far.try_clone()?)?;
                forward(far, near)
            });
        }
    });
    Ok(address)
}

fn forward(mut from: TcpStream, mut to: TcpStream) -> io::Result<()> {
    to.set_nodelay(true)?;
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(len @ 1..) = from.read(&mut buffer) {
            let due = Instant::now() + *ONE_WAY.lock().expect("no holder panics");
            if sender.send((due, buffer[..len].to_vec())).is_err() {
                break;
            }
        }
    });
    thread::spawn(move || {
        _ = receiver.iter().try_for_each(|(due, bytes): (Instant, Vec<u8>)| {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)
        });
        _ = to.shutdown(Shutdown::Both);
    });
    Ok(())
}
