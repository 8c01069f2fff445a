//! Numbers and arrays of them, in and out.

use numpy::{PyArrayDescrMethods, PyUntypedArrayMethods};
use numpy::{PyArrayDyn, PyArrayMethods, PyReadonlyArrayDyn, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyFloat, PyInt};

use crate::errors::wrong_type;

/// Fewer sizes take microseconds to price, where winning back the GIL can take milliseconds.
const LONG: usize = 4096;

/// A plain `float` or `int`, which needs no NumPy.
#[inline]
pub(crate) fn plain_number(value: &Bound<'_, PyAny>) -> Option<f64> {
    if let Ok(float) = value.cast_exact::<PyFloat>() {
        return Some(float.value());
    }
    let whole = value.cast_exact::<PyInt>().ok()?;
    // Going by way of i64 saves making a float object.
    whole.extract::<i64>().map(|whole| whole as f64).or_else(|_| whole.extract()).ok()
}

/// One number of any numeric type.
pub(crate) fn number(what: &str, value: &Bound<'_, PyAny>) -> PyResult<f64> {
    if let Some(number) = plain_number(value) {
        return Ok(number);
    }
    let array = floats(what, value)?;
    match (array.shape(), array.as_slice()?) {
        ([], [number]) => Ok(*number),
        _ => Err(wrong_type(format!("{what} must be one number here"))),
    }
}

/// `value` as contiguous float64, without a copy if it is that already. NumPy would also turn
/// text, truth values, dates and complex numbers into floats; those are refused.
pub(crate) fn floats<'py>(
    what: &str,
    value: &Bound<'py, PyAny>,
) -> PyResult<PyReadonlyArrayDyn<'py, f64>> {
    static AS_ARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let array = match value.cast_exact::<PyUntypedArray>() {
        Ok(array) => array.clone(),
        Err(_) => AS_ARRAY.import(value.py(), "numpy", "asarray")?.call1((value,))?.cast_into()?,
    };
    if !b"iuf".contains(&array.dtype().kind()) {
        return Err(wrong_type(format!("{what} must be numbers, not {}", array.dtype())));
    }
    let array = match array.cast::<PyArrayDyn<f64>>() {
        Ok(floats) if array.is_c_contiguous() && array.is_aligned() => floats.clone(),
        _ => match array.cast::<PyArrayDyn<i64>>() {
            Ok(whole) => whole.cast_array(false)?,
            Err(_) => array.call_method1("astype", ("float64", "C"))?.cast_into()?,
        },
    };
    Ok(array.try_into_readonly()?)
}

/// An array of `shape` that `fill` writes, or a float if the shape has no axes.
pub(crate) fn answers<'py>(
    py: Python<'py>,
    shape: &[usize],
    fill: impl FnOnce(&mut [f64]) -> PyResult<()>,
) -> PyResult<Bound<'py, PyAny>> {
    static EMPTY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    if shape.is_empty() {
        let mut one = [0.0];
        fill(&mut one)?;
        return Ok(PyFloat::new(py, one[0]).into_any());
    }
    let array = match *shape {
        [length] if length < LONG => PyArrayDyn::zeros(py, shape, false),
        // Through Python, a failed allocation is a MemoryError and no panic.
        _ => EMPTY.import(py, "numpy", "empty")?.call1((shape,))?.cast_into()?,
    };
    fill(array.try_readwrite()?.as_slice_mut()?)?;
    Ok(array.into_any())
}

/// Runs `work` on `count` numbers, without the GIL if that is worth it.
pub(crate) fn detached_if_long<T: Send>(
    py: Python<'_>,
    count: usize,
    work: impl FnOnce() -> T + Send,
) -> T {
    if count < LONG { work() } else { py.detach(work) }
}
