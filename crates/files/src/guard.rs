//! Running others' decoders, which panic on some damaged files.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe, catch_unwind};
use std::sync::Once;

thread_local!(static GUARDED: Cell<bool> = const { Cell::new(false) });

/// What `decode` returns, or `None` if it panics. What it was changing must then be thrown away.
pub fn guarded<T>(decode: impl FnOnce() -> T) -> Option<T> {
    let outer = GUARDED.replace(true);
    let result = catch_unwind(AssertUnwindSafe(decode));
    GUARDED.set(outer);
    result.ok()
}

/// Stops the panic hook from printing what [`guarded`] catches. The hook belongs to the program,
/// so only front ends call this. A second call does nothing.
pub fn hide_guarded_panics() {
    static HIDDEN: Once = Once::new();
    HIDDEN.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !GUARDED.get() {
                report(panic);
            }
        }));
    });
}
