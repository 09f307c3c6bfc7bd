//! The stacks of waiting fibers, as the program's author would want to read them.

use std::collections::{HashMap, HashSet};
use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fmt, ptr};

use crate::sched::task::TaskRef;
use crate::sched::{Reason, blocking, is_forked};

/// The calls that a waiting fiber is in, innermost first.
///
/// A call into this crate is one frame, without the runtime's own beneath it. Files, lines and
/// inlined calls need debug information, for which `debug = "line-tables-only"` is enough.
///
/// # Examples
/// ```
/// for fiber in fibers::runtime::dump().fibers() {
///     if let Some(backtrace) = fiber.backtrace() {
///         println!("{} frames:\n{backtrace}", backtrace.frames().len());
///     }
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Backtrace(Arc<[Frame]>);

impl Backtrace {
    /// Its frames, innermost first.
    #[must_use]
    pub fn frames(&self) -> &[Frame] {
        &self.0
    }

    pub(crate) fn of(task: &TaskRef) -> Option<Self> {
        // A symboliser needs more stack and time than a fiber should give it.
        blocking(|| Tracer::new().trace(task).map(|suspension| suspension.backtrace))
    }

    /// The same for the equal backtraces of one tracer, and cheaper to hash than they are.
    pub(super) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl fmt::Display for Backtrace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let directory = env::current_dir().unwrap_or_default();
        for (index, frame) in self.0.iter().enumerate() {
            match &frame.function {
                Function::Named(name) => writeln!(f, "{index:4}: {name}")?,
                Function::At(address) => writeln!(f, "{index:4}: {address:#x}")?,
            }
            if let (Some(file), Some(line)) = (frame.file(), frame.line) {
                let file = file.strip_prefix(&directory).unwrap_or(file);
                writeln!(f, "          at {}:{line}", file.display())?;
            }
        }
        Ok(())
    }
}

/// One call in a [`Backtrace`].
///
/// # Examples
/// ```
/// fn is_in(backtrace: &fibers::runtime::Backtrace, function: &str) -> bool {
///     backtrace.frames().iter().any(|frame| frame.function() == Some(function))
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    function: Function,
    file: Option<PathBuf>,
    line: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Function {
    Named(String),
    /// The return address, in a binary without symbols.
    At(usize),
}

impl Frame {
    /// The function's name, unless the binary is stripped.
    #[must_use]
    pub fn function(&self) -> Option<&str> {
        match &self.function {
            Function::Named(name) => Some(name),
            Function::At(_) => None,
        }
    }

    /// The source file, if there is debug information.
    #[must_use]
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// The line that makes the call, if there is debug information.
    #[must_use]
    pub fn line(&self) -> Option<u32> {
        self.line
    }
}

/// A wait, and the stack that the fiber had in that same wait.
pub(super) struct Suspension {
    pub(super) reason: Reason,
    pub(super) since: u64,
    pub(super) backtrace: Backtrace,
}

/// Takes backtraces, and symbolises each address and each distinct stack only once.
pub(super) struct Tracer {
    addresses: Vec<usize>,
    by_stack: HashMap<Box<[usize]>, Backtrace>,
    by_address: HashMap<usize, Vec<(Owner, Frame)>>,
    /// Stacks may differ in hidden frames alone.
    distinct: HashSet<Backtrace>,
    /// This crate's `src`, as the debug information spells it. Found on first use.
    sources: Option<Option<PathBuf>>,
}

impl Tracer {
    pub(super) fn new() -> Self {
        Self {
            addresses: Vec::new(),
            by_stack: HashMap::new(),
            by_address: HashMap::new(),
            distinct: HashSet::new(),
            sources: None,
        }
    }

    /// `None` unless `task` is a fiber that waits.
    pub(super) fn trace(&mut self, task: &TaskRef) -> Option<Suspension> {
        if !task.is_fiber() || is_forked() {
            return None;
        }
        self.addresses.clear();
        let (reason, since) = task.occupancy.while_held(&task.wait, || {
            // SAFETY: the fiber is suspended and held. The unwinders of the systems that have
            // fibers need no lock.
            unsafe {
                task.context.as_caller_of(|| {
                    backtrace::trace_unsynchronized(|frame| {
                        self.addresses.push(frame.ip().expose_provenance());
                        true
                    });
                });
            }
            task.last_wait()
        })?;
        let known = self.by_stack.get(&*self.addresses).cloned();
        Some(Suspension { reason, since, backtrace: known.unwrap_or_else(|| self.symbolise()) })
    }

    fn symbolise(&mut self) -> Backtrace {
        let sources = self.sources.get_or_insert_with(own_sources).as_deref();
        let mut frames = Vec::new();
        for &address in self.addresses.iter().filter(|&&address| address != 0) {
            frames.extend_from_slice(self.by_address.entry(address).or_insert_with(|| {
                let frames = frames_at(address).into_iter();
                frames.map(|frame| (Owner::of(&frame, sources), frame)).collect()
            }));
        }
        let backtrace = Backtrace(shown(&frames).cloned().collect());
        let backtrace = self.distinct.get(&backtrace).cloned().unwrap_or(backtrace);
        self.distinct.insert(backtrace.clone());
        self.by_stack.insert(self.addresses.as_slice().into(), backtrace.clone());
        backtrace
    }
}

/// The call that returns to `address`, after those that were inlined into it.
#[inline(never)]
fn frames_at(address: usize) -> Vec<Frame> {
    let mut frames = Vec::new();
    backtrace::resolve(ptr::with_exposed_provenance_mut::<c_void>(address), |symbol| {
        frames.push(Frame {
            function: symbol
                .name()
                .map_or(Function::At(address), |name| Function::Named(format!("{name:#}"))),
            file: symbol.filename().map(PathBuf::from),
            line: symbol.lineno(),
        });
    });
    if frames.is_empty() {
        frames.push(Frame { function: Function::At(address), file: None, line: None });
    }
    frames
}

/// Asks the debug information about a function of this file, since a build may remap its paths.
fn own_sources() -> Option<PathBuf> {
    let file = frames_at((frames_at as *const ()).addr() + 1).pop()?.file?;
    file.ancestors().find(|directory| directory.ends_with("sched"))?.parent().map(PathBuf::from)
}

/// Whose code a frame is in.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Program,
    Std,
    /// One of this crate's public modules.
    Api,
    Runtime,
}

impl Owner {
    /// Goes by the file where it can: line tables give inlined functions no module path.
    fn of(frame: &Frame, sources: Option<&Path>) -> Self {
        if let Some((file, sources)) = frame.file().zip(sources) {
            let is_in_std = |directory: &Path| {
                ["library/core/src", "library/alloc/src", "library/std/src"]
                    .iter()
                    .any(|library| directory.ends_with(library))
            };
            return match file.strip_prefix(sources) {
                Ok(file) if file.starts_with("sched") || file.starts_with("sys") => Self::Runtime,
                Ok(_) => Self::Api,
                Err(_) if file.ancestors().any(is_in_std) => Self::Std,
                Err(_) => Self::Program,
            };
        }
        let name = frame.function().unwrap_or_default().trim_start_matches(['<', '&']);
        let is_in = |paths: &[&str]| paths.iter().any(|path| name.starts_with(path));
        if is_in(&["fibers::sched::", "fibers::sys::"]) {
            Self::Runtime
        } else if is_in(&["fibers::"]) {
            Self::Api
        } else if is_in(&["core::", "alloc::", "std::", "__rust_"]) {
            Self::Std
        } else {
            Self::Program
        }
    }
}

/// Leaves out the tracer, the start of the fiber, and what each call into this crate does inside.
fn shown(frames: &[(Owner, Frame)]) -> impl Iterator<Item = &Frame> {
    let is_ours = |(owner, _): &(Owner, Frame)| matches!(owner, Owner::Api | Owner::Runtime);
    let is_program = |(owner, _): &(Owner, Frame)| *owner == Owner::Program;

    let frames = &frames[frames.iter().position(is_ours).unwrap_or(0)..];
    let outermost = frames.iter().rposition(is_program);
    let outermost = outermost.or_else(|| frames.iter().rposition(|frame| frame.0 == Owner::Api));
    frames[..outermost.map_or(0, |index| index + 1)]
        .split_inclusive(is_program)
        .flat_map(move |call| &call[call.iter().rposition(is_ours).unwrap_or(0)..])
        .filter(|(owner, _)| *owner != Owner::Runtime)
        .map(|(_, frame)| frame)
}
