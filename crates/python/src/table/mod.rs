//! Grids and scattered sites.

mod best_case;
mod build;

use std::sync::Arc;

use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3::{PyTraverseError, PyVisit};
use ringgauge_interp::Sample;

use crate::arrays::{answers, floats};
use crate::errors::{guarded, invalid, of_miss, wrong_type};
use crate::options::Options;
use crate::points::{Points, sample_record};
use crate::values::reduced;
use best_case::{BestCase, unless_raised};
use build::{Kind, Sampler};

type Object<'py> = Bound<'py, PyAny>;

/// The queries that Grid and Sites share.
#[pyclass(frozen, subclass, module = "ringgauge._native")]
pub(crate) struct Table {
    sampler: Sampler,
    points: Points,
    best_case: BestCase,
    options: Py<PyDict>,
}

#[pymethods]
impl Table {
    /// The latency at one row of coordinates, or an array of latencies for an array of rows.
    /// Without a best_case_ms, other threads run meanwhile.
    #[pyo3(signature = (at, /))]
    fn latency_ms<'py>(&self, at: &Object<'py>) -> PyResult<Object<'py>> {
        guarded(|| {
            let array = floats("the query", at)?;
            let (shape, rows) = (self.rows_shape(array.shape())?, array.as_slice()?);
            answers(at.py(), shape, |latencies_ms| {
                let mut fill = || {
                    rows.chunks(self.points.axes).zip(&mut *latencies_ms).try_for_each(
                        |(row, latency_ms)| {
                            self.sample_at(row).map(|sample| *latency_ms = sample.latency_ms())
                        },
                    )
                };
                if self.best_case.is_some() || shape.is_empty() {
                    fill()
                } else {
                    at.py().detach(fill)
                }
            })
        })
    }

    /// The latency, power and energy at one row of coordinates, and how they were obtained.
    #[pyo3(signature = (at, /))]
    fn sample<'py>(&self, at: &Object<'py>) -> PyResult<Object<'py>> {
        guarded(|| {
            let array = floats("the query", at)?;
            if !self.rows_shape(array.shape())?.is_empty() {
                return Err(invalid("sample takes one row; for several, use latency_ms"));
            }
            sample_record(at.py(), &self.sample_at(array.as_slice()?)?)
        })
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        let (class, Points { axes, values, .. }) = (this.get_type().name()?, &this.get().points);
        Ok(format!("<ringgauge.{class} of {} rows on {axes} axes>", values.len()))
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        let table = this.get();
        let keywords = table.points.keywords(table.options.bind(this.py()))?;
        keywords.set_item("best_case_ms", table.best_case.as_deref())?;
        reduced(&this.get_type(), keywords)
    }

    // The function is often a method of the object that holds the table, which makes a cycle.
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(self.best_case.as_deref())
    }
}

impl Table {
    fn build<'py>(
        kind: Kind,
        keys: &Object<'py>,
        latencies_ms: &Object<'py>,
        options: Option<Bound<'py, PyDict>>,
    ) -> PyResult<PyClassInitializer<Self>> {
        guarded(|| {
            let mut options = Options::new(keys.py(), options);
            let power_w =
                options.object("power_w")?.map(|power_w| power_w.extract()).transpose()?;
            let points = Points::new(keys, latencies_ms, power_w)?;
            let function = options.object("best_case_ms")?;
            if function.as_ref().is_some_and(|function| !function.is_callable()) {
                return Err(wrong_type("best_case_ms must be a function of the coordinates"));
            }
            let best_case = function.map(|function| Arc::new(function.unbind()));
            let sampler = unless_raised(build::build(kind, &points, &best_case, &mut options))?;
            Ok(Self { sampler, points, best_case, options: options.finish()?.unbind() }.into())
        })
    }

    fn sample_at(&self, row: &[f64]) -> PyResult<Sample> {
        unless_raised((self.sampler)(row).map_err(|miss| of_miss(format_args!("{row:?}"), miss)))
    }

    /// The shape of a query without its last axis, which holds the coordinates.
    fn rows_shape<'a>(&self, shape: &'a [usize]) -> PyResult<&'a [usize]> {
        let axes = self.points.axes;
        shape.strip_suffix(&[axes]).ok_or_else(|| {
            invalid(format!("a query is rows of {axes} coordinates, not of the shape {shape:?}"))
        })
    }
}

/// Your points on up to 8 axes, where siblings may hold different keys. `keys` has a row a point.
///
/// The options are power_w, best_case_ms, raise_to_best_case, square_root_axes, tail_points and
/// neighbours.
#[pyclass(frozen, extends = Table, module = "ringgauge")]
pub(crate) struct Grid;

#[pymethods]
impl Grid {
    #[new]
    #[pyo3(signature = (keys, latencies_ms, **options))]
    fn new<'py>(
        keys: &Object<'py>,
        latencies_ms: &Object<'py>,
        options: Option<Bound<'py, PyDict>>,
    ) -> PyResult<PyClassInitializer<Self>> {
        Ok(Table::build(Kind::Grid, keys, latencies_ms, options)?.add_subclass(Self))
    }
}

/// Scattered sites, each with a curve along `curve_axis`; the other axes name the site.
///
/// The options are curve_axis, power_w, best_case_ms, raise_to_best_case, square_root_curves,
/// tail_points, neighbours, distance_limit_log2, axis_tolerance, prefer_coverage,
/// leave_own_curve and ties_by_first_seen.
#[pyclass(frozen, extends = Table, module = "ringgauge")]
pub(crate) struct Sites;

#[pymethods]
impl Sites {
    #[new]
    #[pyo3(signature = (keys, latencies_ms, **options))]
    fn new<'py>(
        keys: &Object<'py>,
        latencies_ms: &Object<'py>,
        options: Option<Bound<'py, PyDict>>,
    ) -> PyResult<PyClassInitializer<Self>> {
        Ok(Table::build(Kind::Sites, keys, latencies_ms, options)?.add_subclass(Self))
    }
}
