//! One-axis curves.

use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyString};
use ringgauge_interp::{self as interp, Beyond};

use crate::arrays::{answers, detached_if_long, floats, number, plain_number};
use crate::errors::{guarded, invalid, of_miss};
use crate::points::{Points, sample_record};
use crate::values::reduced;

type Object<'py> = Bound<'py, PyAny>;

const RULES: [(&str, Beyond); 3] = [
    ("refuse", Beyond::Refuse),
    ("constant", Beyond::Constant),
    ("hold_efficiency", Beyond::HoldEfficiency),
];

/// Latency against one whole-number key: your points, and straight lines between them.
///
/// `below` and `above` say what happens beyond the ends: "refuse" (the default), "constant",
/// "hold_efficiency" (a line through the origin), or a slope in milliseconds for each unit.
#[pyclass(frozen, module = "ringgauge")]
pub(crate) struct Curve {
    inner: interp::Curve,
    rules: Py<PyDict>,
}

#[pymethods]
impl Curve {
    #[new]
    #[pyo3(signature = (keys, latencies_ms, *, power_w = None, below = None, above = None))]
    fn new(
        keys: &Object<'_>,
        latencies_ms: &Object<'_>,
        power_w: Option<Vec<Option<f64>>>,
        below: Option<&Object<'_>>,
        above: Option<&Object<'_>>,
    ) -> PyResult<Self> {
        guarded(|| {
            let points = Points::new(keys, latencies_ms, power_w)?;
            if points.axes != 1 {
                return Err(invalid("a curve has one key a point; for more, use Grid or Sites"));
            }
            let rules = PyDict::new(keys.py());
            let (below, above) = (rule("below", below, &rules)?, rule("above", above, &rules)?);
            let inner =
                interp::Curve::new(points.keys.into_iter().zip(points.values), below, above);
            Ok(Self { inner: inner.map_err(invalid)?, rules: rules.unbind() })
        })
    }

    /// The latency at `at`, which may be fractional. An array gives an array of the same shape,
    /// and other threads run during a long one.
    #[pyo3(signature = (at, /))]
    fn latency_ms<'py>(&self, at: &Object<'py>) -> PyResult<Object<'py>> {
        guarded(|| {
            let Some(x) = plain_number(at) else { return self.many(at) };
            let latency_ms = self.inner.latency_ms(x).map_err(|miss| of_miss(x, miss))?;
            Ok(PyFloat::new(at.py(), latency_ms).into_any())
        })
    }

    /// The latency, power and energy at `at`, and how they were obtained.
    #[pyo3(signature = (at, /))]
    fn sample<'py>(&self, at: &Object<'py>) -> PyResult<Object<'py>> {
        guarded(|| {
            let x = number("the query", at)?;
            sample_record(at.py(), &self.inner.sample(x).map_err(|miss| of_miss(x, miss))?)
        })
    }

    fn __repr__(&self) -> String {
        format!("<ringgauge.Curve of {} points>", self.inner.points().len())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let (keys, values) = self.inner.points().unzip();
        let keywords = Points { axes: 1, keys, values }.keywords(self.rules.bind(py))?;
        reduced(&py.get_type::<Self>(), keywords)
    }
}

impl Curve {
    #[inline(never)]
    fn many<'py>(&self, at: &Object<'py>) -> PyResult<Object<'py>> {
        let array = floats("the query", at)?;
        let xs = array.as_slice()?;
        answers(at.py(), array.shape(), |latencies_ms| {
            let filled = detached_if_long(at.py(), xs.len(), || {
                self.inner.fill_latency_ms(xs, latencies_ms)
            });
            filled.map_err(|(index, miss)| {
                of_miss(format_args!("index {index}, {}", xs[index]), miss)
            })
        })
    }
}

/// Reads the rule for one end, and notes it in `rules`.
fn rule(end: &str, given: Option<&Object<'_>>, rules: &Bound<'_, PyDict>) -> PyResult<Beyond> {
    let Some(given) = given else { return Ok(Beyond::Refuse) };
    let Ok(text) = given.cast::<PyString>() else {
        let slope = number(end, given)?;
        rules.set_item(end, slope)?;
        return Ok(Beyond::SlopeMs(slope));
    };
    let text = text.to_str()?;
    let (name, rule) = RULES.into_iter().find(|(name, _)| *name == text).ok_or_else(|| {
        let names = RULES.map(|(name, _)| name).join(", ");
        invalid(format!("{end} is `{text}`; give a slope or one of {names}"))
    })?;
    rules.set_item(end, name)?;
    Ok(rule)
}
