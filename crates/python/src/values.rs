//! Results as plain Python values.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};
use serde::Serialize;

use crate::errors::internal;

/// The dicts and lists that the command's `--json` would print.
pub(crate) fn plain<'py>(py: Python<'py>, value: &impl Serialize) -> PyResult<Bound<'py, PyAny>> {
    let text = serde_json::to_string(value).map_err(internal)?;
    py.import("json")?.call_method1("loads", (text,))
}

/// An instance of the dataclass `class` of `ringgauge.results`.
pub(crate) fn record<'py>(class: &str, fields: &Bound<'py, PyDict>) -> PyResult<Bound<'py, PyAny>> {
    static RESULTS: pyo3::sync::PyOnceLock<Py<PyModule>> = pyo3::sync::PyOnceLock::new();
    let py = fields.py();
    let results =
        RESULTS.get_or_try_init(py, || py.import("ringgauge.results").map(Bound::unbind))?;
    results.bind(py).call_method(class, (), Some(fields))
}

/// What `__reduce__` returns for `class(**keywords)`.
pub(crate) fn reduced<'py>(
    class: &Bound<'py, PyType>,
    keywords: Bound<'py, PyDict>,
) -> PyResult<Bound<'py, PyAny>> {
    class.py().import("ringgauge._stored")?.call_method1("reduce", (class, keywords))
}

/// A dict with these names as keys, or an early return with the error.
macro_rules! fields {
    ($py:expr, $($name:ident: $value:expr),+ $(,)?) => {{
        let fields = pyo3::types::PyDict::new($py);
        $(fields.set_item(pyo3::intern!($py, stringify!($name)), $value)?;)+
        fields
    }};
}
pub(crate) use fields;
