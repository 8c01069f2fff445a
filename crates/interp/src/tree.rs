//! The rows of a many-axis table as a flat tree with one level an axis.

use std::collections::HashMap;
use std::ops::Range;

use crate::keys::{KeyList, KeyPool};
use crate::nearest::MOST_NEIGHBOURS;
use crate::point::{Value, is_positive};
use crate::{BuildError, Miss, Point, Resolution, Sample};

/// Every whole number up to here is its own `f64`.
const LARGEST_KEY: u64 = 1 << 53;
/// Keeps every index in the key pool within 32 bits.
const MOST_ROWS: usize = 1 << 26;

pub(crate) type Row<const N: usize> = ([u64; N], Point);
pub(crate) type BestCase<const N: usize> = Box<dyn Fn(&[f64; N]) -> f64 + Send + Sync>;

pub(crate) fn coordinates<const N: usize>(keys: &[u64; N]) -> [f64; N] {
    keys.map(|key| key as f64)
}

/// Checks rows, and raises latencies below `floor` to it.
pub(crate) fn checked_rows<const N: usize>(
    rows: impl IntoIterator<Item = Row<N>>,
    floor: Option<&BestCase<N>>,
) -> Result<Vec<Row<N>>, BuildError> {
    let mut rows: Vec<_> = rows.into_iter().collect();
    if N == 0 || rows.is_empty() || rows.len() > MOST_ROWS {
        return Err(BuildError::new(format!(
            "a table needs an axis and from 1 to {MOST_ROWS} rows, not {N} axes and {} rows",
            rows.len()
        )));
    }
    for (keys, point) in &mut rows {
        point.check(*keys)?;
        if keys.iter().any(|&key| key > LARGEST_KEY) {
            return Err(BuildError::new(format!("a key of {keys:?} is above 2^53")));
        }
        let best_ms = floor.map_or(0.0, |floor| floor(&coordinates(keys)));
        if is_positive(best_ms) && point.latency_ms() < best_ms {
            *point = Point::from_ms(best_ms).with_power_w(point.power_w());
        }
    }
    Ok(rows)
}

pub(crate) fn check_axis<const N: usize>(option: &str, axis: usize) -> Result<(), BuildError> {
    if axis < N {
        return Ok(());
    }
    Err(BuildError::new(format!("{option} is {axis}, but the {N} axes count from 0")))
}

pub(crate) fn check_counts(tail_points: usize, neighbours: usize) -> Result<(), BuildError> {
    if tail_points == 0 {
        return Err(BuildError::new("tail_points is 0; it must be at least 1"));
    }
    if !(1..=MOST_NEIGHBOURS).contains(&neighbours) {
        return Err(BuildError::new(format!(
            "neighbours is {neighbours}; it must be from 1 to {MOST_NEIGHBOURS}"
        )));
    }
    Ok(())
}

/// The siblings under one key. Children are nodes, or rows on the last axis.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    keys: KeyList,
    first_child: u32,
}

impl Node {
    pub(crate) fn children(&self) -> Range<usize> {
        self.first_child as usize..self.first_child as usize + self.keys.len()
    }
}

/// Where a coordinate falls among a node's keys.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    On {
        child: usize,
    },
    /// Between the children `lower` and `lower + 1`.
    Between {
        lower: usize,
        keys: [f64; 2],
    },
    Below,
    Above,
}

#[derive(Debug)]
pub(crate) struct Tree {
    pool: KeyPool,
    /// The root, then each level in key order.
    pub(crate) nodes: Vec<Node>,
    /// Where the nodes of the last axis begin.
    pub(crate) last_level: usize,
    pub(crate) values: Vec<Value>,
    stored_power: Vec<f64>,
}

impl Tree {
    /// Sorts `rows` and keeps the first of each key, so that row `i` is then `values[i]`.
    pub(crate) fn new<const N: usize>(rows: &mut Vec<Row<N>>) -> Self {
        rows.sort_by_key(|(keys, _)| *keys);
        rows.dedup_by_key(|(keys, _)| *keys);
        let mut pool = KeyPool::default();
        // Most siblings repeat one another's keys, and sharing them keeps the index in cache.
        let mut known: HashMap<Vec<u64>, KeyList> = HashMap::new();
        let mut nodes = Vec::new();
        let mut last_level = 0;
        let mut level: Vec<&[Row<N>]> = vec![rows];
        for axis in 0..N {
            last_level = nodes.len();
            let children_at = if axis + 1 == N { 0 } else { nodes.len() + level.len() };
            let mut next = Vec::new();
            for siblings in level {
                let first = next.len();
                next.extend(siblings.chunk_by(|a, b| a.0[axis] == b.0[axis]));
                let own_keys = next[first..].iter().map(|child| child[0].0[axis]).collect();
                let keys = *known.entry(own_keys).or_insert_with_key(|keys| {
                    pool.add(&keys.iter().map(|&key| key as f64).collect::<Vec<_>>())
                });
                nodes.push(Node { keys, first_child: (children_at + first) as u32 });
            }
            level = next;
        }
        let values = rows.iter().map(|(_, point)| point.working()).collect();
        let stored_power = rows.iter().map(|(_, point)| point.stored_power()).collect();
        Self { pool, nodes, last_level, values, stored_power }
    }

    #[inline(always)]
    pub(crate) fn place(&self, node: usize, x: f64) -> Place {
        let Node { keys, first_child } = &self.nodes[node];
        let count = self.pool.count_up_to(keys, x);
        if count == 0 {
            return Place::Below;
        }
        let (lower, lower_key) =
            (*first_child as usize + count - 1, self.pool.key(keys, count - 1));
        if lower_key == x {
            Place::On { child: lower }
        } else if count == keys.len() {
            Place::Above
        } else {
            Place::Between { lower, keys: [lower_key, self.pool.key(keys, count)] }
        }
    }

    /// A last-axis node's straight blend at `x`, from its first key to just short of its last.
    /// Whether `x` is a key is a toss-up, so that takes no branch: its weight is simply zero.
    #[inline(always)]
    pub(crate) fn on_line(&self, node: usize, x: f64) -> Option<Sample> {
        let Node { keys, first_child } = &self.nodes[node];
        let index = self.pool.count_up_to(keys, x).wrapping_sub(1);
        if index >= keys.len() - 1 {
            return None;
        }
        let (lower, ends) = (
            *first_child as usize + index,
            [self.pool.key(keys, index), self.pool.key(keys, index + 1)],
        );
        let value =
            self.values[lower].blend(self.values[lower + 1], weight_between(ends, x), false);
        let (on_key, between) =
            ((self.stored_power[lower], Resolution::Exact), (value.power, Resolution::Blended));
        let (power, resolution) = std::hint::select_unpredictable(ends[0] == x, on_key, between);
        Some(Sample::new(value.latency, power, resolution))
    }

    #[inline]
    pub(crate) fn stored(&self, row: usize) -> Sample {
        Sample::new(self.values[row].latency, self.stored_power[row], Resolution::Exact)
    }
}

#[inline(always)]
pub(crate) fn weight_between([lower, upper]: [f64; 2], x: f64) -> f64 {
    (x - lower) / (upper - lower)
}

/// Best-case time over measured time, and the power that went with it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Efficiency {
    ratio: f64,
    power: f64,
}

impl Efficiency {
    pub(crate) fn of(value: Value, best_ms: f64) -> Option<Self> {
        (is_positive(value.latency) && is_positive(best_ms))
            .then(|| Self { ratio: best_ms / value.latency, power: value.power })
    }

    /// The medians of the `tail` points at the low end of a curve, and at its high end.
    pub(crate) fn at_ends(curve: &[Option<Self>], tail: usize) -> [Option<Self>; 2] {
        let tail = tail.min(curve.len());
        [&curve[..tail], &curve[curve.len() - tail..]].map(|end| {
            Some(Self {
                ratio: median(end.iter().flatten().map(|each| each.ratio).collect())?,
                power: median(end.iter().flatten().map(|each| each.power).collect())?,
            })
        })
    }

    #[inline]
    pub(crate) fn weighted_mean(parts: impl Iterator<Item = (f64, Self)>) -> Option<Self> {
        let (mut total, mut ratio, mut power) = (0.0, 0.0, 0.0);
        for (weight, part) in parts {
            total += weight;
            ratio += weight * part.ratio;
            power += weight * part.power;
        }
        (total > 0.0).then(|| Self { ratio: ratio / total, power: power / total })
    }

    /// What this efficiency makes of a best-case time.
    #[inline]
    pub(crate) fn applied(this: Option<Self>, best_ms: f64) -> Result<Value, Miss> {
        let this = this.ok_or(Miss::NoAnchor)?;
        if !is_positive(best_ms) {
            return Err(Miss::NoBestCase);
        }
        Ok(Value { latency: best_ms / this.ratio, power: this.power })
    }
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    if values.iter().any(|value| value.is_nan()) {
        return Some(f64::NAN);
    }
    values.sort_by(f64::total_cmp);
    let upper = *values.get(values.len() / 2)?;
    Some((values[(values.len() - 1) / 2] + upper) / 2.0)
}
