//! A user's measurements, and the samples read from them.

use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use ringgauge_interp::{Point, Sample};

use crate::arrays::floats;
use crate::errors::invalid;
use crate::values::{fields, record};

/// From here on, a float may be another whole number, rounded.
const KEY_LIMIT: f64 = (1_u64 << 53) as f64;

pub(crate) struct Points {
    pub(crate) axes: usize,
    /// `axes` keys for each value.
    pub(crate) keys: Vec<u64>,
    pub(crate) values: Vec<Point>,
}

impl Points {
    pub(crate) fn new(
        keys: &Bound<'_, PyAny>,
        latencies_ms: &Bound<'_, PyAny>,
        power_w: Option<Vec<Option<f64>>>,
    ) -> PyResult<Self> {
        let (keys, latencies_ms) = (floats("keys", keys)?, floats("latencies_ms", latencies_ms)?);
        let (rows, axes) = match *keys.shape() {
            [rows] => (rows, 1),
            [rows, axes] => (rows, axes),
            _ => return Err(invalid("keys must be a list of keys, or of rows of keys")),
        };
        if latencies_ms.shape() != [rows] {
            let shape = latencies_ms.shape();
            return Err(invalid(format!(
                "{rows} rows of keys, but latencies_ms has the shape {shape:?}"
            )));
        }
        let power_w = power_w.unwrap_or_else(|| vec![None; rows]);
        if power_w.len() != rows {
            return Err(invalid(format!("{rows} rows of keys, but power_w has {}", power_w.len())));
        }
        let keys = keys.as_slice()?.iter().enumerate().map(|(at, &key)| {
            if (0.0..KEY_LIMIT).contains(&key) && key.fract() == 0.0 {
                return Ok(key as u64);
            }
            let row = at / axes;
            Err(invalid(format!(
                "the key {key:?} in row {row} is not a whole number from 0 to below 2^53"
            )))
        });
        // A data frame marks a missing value with NaN.
        let values = latencies_ms.as_slice()?.iter().zip(power_w).map(|(&latency_ms, power_w)| {
            Point::from_ms(latency_ms).with_power_w(power_w.filter(|power_w| !power_w.is_nan()))
        });
        Ok(Self { axes, keys: keys.collect::<PyResult<_>>()?, values: values.collect() })
    }

    /// The constructor's keywords for these points and `options`.
    pub(crate) fn keywords<'py>(
        &self,
        options: &Bound<'py, PyDict>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let keywords = fields!(options.py(),
            keys: self.keys.chunks(self.axes).collect::<Vec<_>>(),
            latencies_ms: self.values.iter().map(Point::latency_ms).collect::<Vec<_>>(),
            power_w: self.values.iter().map(Point::power_w).collect::<Vec<_>>(),
        );
        keywords.update(options.as_mapping())?;
        Ok(keywords)
    }
}

pub(crate) fn sample_record<'py>(py: Python<'py>, sample: &Sample) -> PyResult<Bound<'py, PyAny>> {
    let fields = fields!(py,
        latency_ms: sample.latency_ms(),
        power_w: sample.power_w(),
        energy_mj: sample.energy_mj(),
        resolution: sample.resolution().name(),
    );
    record("Sample", &fields)
}
