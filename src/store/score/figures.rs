//! The unbiased estimate of pass@k, its averages over tasks and evaluation groups, and their interval.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::features::score::TaskInfo;

/// The standard normal quantile that leaves 2.5% on each side.
const Z: f64 = 1.959_963_984_540_054;

/// A figure for each k that there are enough samples for.
pub type ByK = BTreeMap<u32, f64>;

/// How the samples of one task did.
#[derive(Debug, Serialize)]
pub struct TaskScore {
    #[serde(flatten)]
    pub info: TaskInfo,
    pub samples: u64,
    pub passed: u64,
    pub pass_at_k: ByK,
}

/// The denominators of an average.
#[derive(Debug, Serialize)]
pub struct Counts {
    pub tasks: u64,
    pub groups: u64,
    pub samples: u64,
    pub passed: u64,
}

/// Averages over a set of tasks.
#[derive(Debug, Serialize)]
pub struct Average {
    #[serde(flatten)]
    pub counts: Counts,
    /// Every task counts once.
    pub pass_at_k: ByK,
    /// Every evaluation group counts once, since the tasks of a group are not independent.
    pub pass_at_k_by_group: ByK,
    pub interval_by_group: BTreeMap<u32, [f64; 2]>,
}

/// The chance that k of `samples`, drawn without replacement, hold at least one that passed.
pub fn estimate(samples: u64, passed: u64, ks: &[u32]) -> ByK {
    // 1 - C(n - c, k) / C(n, k), as a product that cannot overflow.
    let all_fail =
        |k: u64| (0..k).map(|drawn| (samples - passed).saturating_sub(drawn) as f64 / (samples - drawn) as f64);
    let chance =
        |k: u32| if k == 1 { passed as f64 / samples as f64 } else { 1.0 - all_fail(k.into()).product::<f64>() };
    ks.iter().filter(|&&k| u64::from(k) <= samples).map(|&k| (k, chance(k))).collect()
}

impl Average {
    /// A k is left out unless every task has it: an average over some of them would compare with nothing.
    pub fn of(tasks: &[&TaskScore]) -> Self {
        let mut groups: BTreeMap<&str, Vec<&ByK>> = BTreeMap::new();
        for task in tasks {
            groups.entry(&task.info.group).or_default().push(&task.pass_at_k);
        }
        let group_means: Vec<_> = groups.values().map(|members| mean(members)).collect();
        let by_group = mean(&Vec::from_iter(&group_means));
        Self {
            counts: Counts {
                tasks: tasks.len() as u64,
                groups: groups.len() as u64,
                samples: tasks.iter().map(|task| task.samples).sum(),
                passed: tasks.iter().map(|task| task.passed).sum(),
            },
            pass_at_k: mean(&Vec::from_iter(tasks.iter().map(|task| &task.pass_at_k))),
            interval_by_group: by_group.iter().map(|(&k, &mean)| (k, interval(mean, groups.len() as f64))).collect(),
            pass_at_k_by_group: by_group,
        }
    }
}

/// Wilson's 95% interval, with each group as one trial.
///
/// A group's mean lies between 0 and 1, so it varies no more than one pass or fail would, and the
/// interval errs on the wide side. Unlike a bootstrap it needs no seed, and does not shrink to a
/// point when a few groups all pass.
fn interval(mean: f64, groups: f64) -> [f64; 2] {
    let centre = groups * mean + Z * Z / 2.0;
    let spread = Z * (groups * mean * (1.0 - mean) + Z * Z / 4.0).sqrt();
    let [low, high] = [centre - spread, centre + spread].map(|bound| bound / (groups + Z * Z));
    [low.max(0.0).min(mean), high.min(1.0).max(mean)]
}

/// A 95% interval for the mean of each group's difference between two scores, which lies between -1 and 1.
///
/// It is the normal interval after adding one group that is wholly won and one that is wholly lost. Without those it
/// would shrink to a point whenever a few groups all changed alike, or not at all.
pub fn paired_interval(differences: &[f64]) -> [f64; 2] {
    let (sum, groups) = (differences.iter().sum::<f64>(), differences.len() as f64);
    let squares = differences.iter().map(|difference| difference * difference).sum::<f64>() + 2.0;
    let (centre, padded) = (sum / (groups + 2.0), groups + 2.0);
    let spread = Z * ((squares / padded - centre * centre) / padded).sqrt();
    [(centre - spread).max(-1.0).min(sum / groups), (centre + spread).min(1.0).max(sum / groups)]
}

fn mean(scores: &[&ByK]) -> ByK {
    let total = |k| scores.iter().map(|score| score.get(k)).sum::<Option<f64>>();
    let ks = scores.iter().take(1).flat_map(|first| first.keys());
    ks.filter_map(|k| Some((*k, total(k)? / scores.len() as f64))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_is_the_share_of_all_draws_that_hold_a_pass() {
        const SAMPLES: u32 = 8;
        for passed in 0..=SAMPLES {
            let estimates = estimate(SAMPLES.into(), passed.into(), &[1, 2, 5, 8, 9]);
            assert_eq!(Vec::from_iter(estimates.keys().copied()), [1, 2, 5, 8]);
            for (k, estimate) in estimates {
                let draws: Vec<_> = (0..1u32 << SAMPLES).filter(|draw| draw.count_ones() == k).collect();
                let lucky = draws.iter().filter(|&draw| draw & ((1 << passed) - 1) != 0).count();
                assert!((estimate - lucky as f64 / draws.len() as f64).abs() < 1e-12, "{passed} passed, k = {k}");
            }
        }
    }

    #[test]
    fn the_interval_holds_the_true_rate_about_95_times_in_100() {
        assert_eq!(interval(0.5, 40.0).map(|bound| (bound * 1e4).round()), [3520.0, 6480.0]);
        assert_eq!((interval(0.0, 7.0)[0], interval(1.0, 7.0)[1]), (0.0, 1.0));
        for (groups, rate) in [(10, 0.5), (25, 0.1), (60, 0.97), (200, 0.3_f64)] {
            let ways = |passes: i32| {
                (0..passes).map(|drawn| f64::from(groups - drawn) / f64::from(drawn + 1)).product::<f64>()
            };
            let holds = |&passes: &i32| {
                let [low, high] = interval(f64::from(passes) / f64::from(groups), groups.into());
                (low..=high).contains(&rate)
            };
            let chance = |passes| ways(passes) * rate.powi(passes) * (1.0 - rate).powi(groups - passes);
            let coverage: f64 = (0..=groups).filter(holds).map(chance).sum();
            assert!((0.93..0.99).contains(&coverage), "{coverage} for {groups} groups at {rate}");
        }
    }

    #[test]
    fn the_paired_interval_holds_the_true_difference_at_least_94_times_in_100() {
        let factorial = |n: usize| (1..=n).map(|factor| factor as f64).product::<f64>();
        for (groups, win, loss) in [(5, 0.3, 0.1), (20, 0.05, 0.0), (40, 0.3, 0.3), (100, 0.2, 0.05_f64)] {
            let mut coverage = 0.0;
            for (won, lost) in (0..=groups).flat_map(|won| (0..=groups - won).map(move |lost| (won, lost))) {
                let outcomes = [(1.0, won, win), (-1.0, lost, loss), (0.0, groups - won - lost, 1.0 - win - loss)];
                let [low, high] = paired_interval(&outcomes.map(|(value, times, _)| vec![value; times]).concat());
                let chances = outcomes.map(|(_, times, chance)| f64::powi(chance, times as i32) / factorial(times));
                if (low..=high).contains(&(win - loss)) {
                    coverage += factorial(groups) * chances.iter().product::<f64>();
                }
            }
            assert!(coverage > 0.94, "{coverage} for {groups} groups");
        }
        assert!(paired_interval(&[1.0; 8])[0] > 0.0 && paired_interval(&[1.0; 2])[0] < 0.0);
    }

    #[test]
    fn a_group_counts_once_and_a_k_needs_every_task() {
        let task = |group: &str, samples, passed| TaskScore {
            info: TaskInfo { group: group.to_owned(), ..TaskInfo::default() },
            samples,
            passed,
            pass_at_k: estimate(samples, passed, &[1, 2]),
        };
        let average = Average::of(&[&task("a", 2, 2), &task("a", 2, 2), &task("a", 2, 2), &task("b", 1, 0)]);
        assert_eq!((average.pass_at_k, average.pass_at_k_by_group), ([(1, 0.75)].into(), [(1, 0.5)].into()));
    }
}
