//! A bank that deadlocks, to practise on. `docs/debugging.md` finds the fault from its dump.
//!
//! ```sh
//! FIBERS_DUMP_SIGNAL=quit cargo run --example deadlock    # then press Ctrl-\
//! ```

use fibers::sync::{Barrier, Mutex};
use fibers::thread::{self, Builder};

type Account = Mutex<u64>;

fn transfer(from: &Account, to: &Account, amount: u64, bad_luck: &Barrier) {
    let mut from = from.lock().unwrap();
    bad_luck.wait();
    let mut to = to.lock().unwrap();
    *from -= amount;
    *to += amount;
}

fn balance(account: &Account) -> u64 {
    *account.lock().unwrap()
}

/// Never returns.
pub fn main() {
    // On macOS a fiber is an OS thread, unless the program opts in.
    if cfg!(target_os = "macos") {
        // SAFETY: nothing here keeps thread-local state across a wait.
        _ = unsafe { fibers::runtime::Config::new().share_thread_locals() }.init();
    }
    println!("process {} is about to hang", std::process::id());
    let (alice, bob) = (Account::new(100), Account::new(100));
    // Brings about on every run the timing that a real program would meet once a month.
    let bad_luck = Barrier::new(3);

    thread::scope(|scope| {
        let rent = Builder::new().name("rent".into());
        rent.spawn_scoped(scope, || transfer(&alice, &bob, 30, &bad_luck)).unwrap();
        let refund = Builder::new().name("refund".into());
        refund.spawn_scoped(scope, || transfer(&bob, &alice, 5, &bad_luck)).unwrap();
        bad_luck.wait();
        for _ in 0..1000 {
            scope.spawn(|| println!("Alice has {}", balance(&alice)));
        }
    });
}
