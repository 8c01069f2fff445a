use std::error::Error;

use ringgauge_interp::{
    Beyond, BuildError, Curve, Grid, GridBuilder, Miss, Point, Resolution, Sample, Sites,
    SitesBuilder,
};

#[test]
fn a_curve() -> Result<(), Box<dyn Error>> {
    let points = [
        (2, Point::from_ms(1.0).with_power_w(100.0)),
        (4, Point::from_ms(3.0).with_power_w(Some(200.0))),
    ];
    let curve = Curve::new(points, Beyond::Refuse, Beyond::SlopeMs(0.5))?;
    let sample: Sample = curve.sample(3.0)?;
    assert_eq!(
        (sample.latency_ms(), sample.power_w(), sample.energy_mj()),
        (2.0, Some(150.0), Some(300.0))
    );
    assert_eq!(
        (sample.resolution(), curve.latency_ms(1.0)),
        (Resolution::Blended, Err(Miss::OutsideData))
    );
    assert_eq!(sample.resolution().name(), "blended");
    let mut latencies = [0.0; 2];
    assert_eq!(
        curve.scaled(2.0)?.fill_latency_ms(&[6.0, -1.0], &mut latencies),
        Err((1, Miss::InvalidQuery))
    );
    assert_eq!(latencies[0], 8.0);
    assert_eq!(
        curve.points().map(|(key, point)| (key, point.latency_ms(), point.power_w())).next(),
        Some((2, 1.0, Some(100.0)))
    );
    let empty: Result<Curve, BuildError> = Curve::new([], Beyond::Constant, Beyond::HoldEfficiency);
    assert!(empty.is_err());
    Ok(())
}

#[test]
fn a_grid_and_sites() -> Result<(), Box<dyn Error>> {
    let rows =
        [([1, 2], 2.0), ([1, 4], 4.0), ([2, 2], 4.0)].map(|(keys, ms)| (keys, Point::from_ms(ms)));
    let best_case = |&[a, b]: &[f64; 2]| a * b / 2.0;
    let builder: GridBuilder<2> =
        Grid::builder(best_case).square_root_axis(0).raise_to_best_case(true);
    let grid = builder.tail_points(1).neighbours(4).build(rows)?;
    assert_eq!(grid.sample([1.0, 3.0])?.latency_ms(), 3.0);
    assert_eq!(grid.sample([1.5, 3.0])?.resolution(), Resolution::LoneBranch);

    let builder: SitesBuilder<2> =
        Sites::builder(1, best_case).square_root_curves(false).raise_to_best_case(true);
    let builder =
        builder.tail_points(3).neighbours(4).distance_limit_log2(1.0).axis_tolerance(0, 1.0);
    let sites = builder
        .prefer_coverage(true)
        .leave_own_curve(false)
        .ties_by_first_seen(true)
        .build(rows)?;
    let resolutions = [[1.0, 2.0], [1.0, 8.0], [1.5, 2.0]]
        .map(|at| sites.sample(at).map(|sample| sample.resolution()));
    assert_eq!(
        resolutions,
        [Resolution::Exact, Resolution::Extrapolated, Resolution::Transferred].map(Ok)
    );
    assert!(matches!(
        sites.sample([0.0, 0.0]),
        Err(Miss::NoSiteInReach | Miss::NoAnchor | Miss::NoBestCase)
    ));
    Ok(())
}
