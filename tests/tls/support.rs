//! What this suite's topics share.

use std::ffi::{CStr, CString};
use std::process::{self, Command};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, fs, mem};

use fibers::sync::Barrier;
use fibers::thread;
use harness::{in_child, is_pinned};

/// Runs `body` on a fiber in a process of its own, where fibers have thread-locals of their own.
pub fn with_carriers(count: usize, body: impl FnOnce() + Send) {
    let count = count.to_string();
    let mut settings = vec![("FIBERS_CARRIERS", &*count)];
    settings.extend(is_pinned().then_some(("FIBERS_MODE", "isolated")));
    in_child(&settings, || fibers::run(body));
}

/// With one carrier, state that stayed with the OS thread would be seen by every fiber, and each
/// fiber gets the block of the one that ended last.
pub fn on_one_carrier(body: impl FnOnce() + Send) {
    with_carriers(1, body);
}

/// Runs `body` on a new fiber, to its very end.
pub fn on_new_fiber<T: Send>(body: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(body).join().unwrap())
}

/// Runs `each` on `count` fibers. It gets an index, and a call that waits until all have made it.
pub fn together<T: Send>(count: usize, each: impl Fn(usize, &dyn Fn()) -> T + Sync) -> Vec<T> {
    let (all, each) = (&Barrier::new(count), &each);
    thread::scope(|scope| {
        let spawn = |index| scope.spawn(move || each(index, &|| _ = all.wait()));
        let fibers: Vec<_> = (0..count).map(spawn).collect();
        fibers.into_iter().map(|fiber| fiber.join().unwrap()).collect()
    })
}

/// A shared library, which is compiled from C and removed when dropped.
pub struct Library(CString);

impl Library {
    pub fn compile(source: &str, flags: &[&str]) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("{}-{}", process::id(), COUNT.fetch_add(1, Relaxed));
        let path = env::temp_dir().join(format!("fibers-{name}.so"));
        let source_path = path.with_extension("c");
        fs::write(&source_path, source).unwrap();
        let compiler = env::var("CC").unwrap_or("cc".into());
        let mut words = compiler.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(["-shared", "-fPIC", "-O1"]).args(flags);
        let output = harness::output_in_time(command.arg(&source_path).arg("-o").arg(&path));
        fs::remove_file(source_path).unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Self(CString::new(path.into_os_string().into_encoded_bytes()).unwrap())
    }

    pub fn path(&self) -> &str {
        self.0.to_str().unwrap()
    }

    pub fn open(&self) -> Opened {
        // SAFETY: the library is the test's own.
        let handle = unsafe { libc::dlopen(self.0.as_ptr(), libc::RTLD_LAZY) };
        assert!(!handle.is_null(), "{:?}", dlerror());
        Opened(handle.expose_provenance())
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.path());
    }
}

/// A library that is loaded, until this is dropped.
pub struct Opened(usize);

impl Opened {
    pub fn call(&self, name: &CStr, argument: i32) -> i32 {
        self.function(name)(argument)
    }

    /// Each function that the tests' libraries have is an `int (int)`.
    pub fn function(&self, name: &CStr) -> extern "C" fn(i32) -> i32 {
        // SAFETY: the library is open, and the function has that type.
        unsafe {
            let function = libc::dlsym(self.handle(), name.as_ptr());
            mem::transmute::<*mut libc::c_void, Option<extern "C" fn(i32) -> i32>>(function)
                .unwrap()
        }
    }

    fn handle(&self) -> *mut libc::c_void {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        // SAFETY: nothing of the library is in use.
        assert_eq!(unsafe { libc::dlclose(self.handle()) }, 0);
    }
}

pub fn dlerror() -> Option<String> {
    // SAFETY: a message is a C string that lasts until the next call.
    unsafe {
        let message = libc::dlerror();
        (!message.is_null()).then(|| CStr::from_ptr(message).to_string_lossy().into_owned())
    }
}

pub fn new_key(destructor: Option<unsafe extern "C" fn(*mut libc::c_void)>) -> Option<Key> {
    let mut key = 0;
    // SAFETY: `key` is valid to write, and the tests' destructors take any value.
    (unsafe { libc::pthread_key_create(&mut key, destructor) } == 0).then_some(Key(key))
}

/// A pthread key whose values are numbers.
#[derive(Clone, Copy)]
pub struct Key(pub libc::pthread_key_t);

impl Key {
    pub fn get(self) -> usize {
        // SAFETY: the key exists.
        unsafe { libc::pthread_getspecific(self.0) }.addr()
    }

    pub fn set(self, value: usize) {
        let value = std::ptr::without_provenance(value);
        // SAFETY: the key exists.
        assert_eq!(unsafe { libc::pthread_setspecific(self.0, value) }, 0);
    }
}
