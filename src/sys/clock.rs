//! How far a file's times can be trusted to show a change.

/// File times may be this coarse, so a change so recent could be followed by one with the same time.
pub(crate) const CLOCK_TICK_NANOS: i128 = 20_000_000;

/// Nanoseconds since 1970.
pub(crate) fn nanoseconds(time: std::time::SystemTime) -> i128 {
    time.duration_since(std::time::UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i128)
}

/// The inverse of [`nanoseconds`].
pub(crate) fn time_of(nanoseconds: i128) -> std::time::SystemTime {
    std::time::UNIX_EPOCH + std::time::Duration::from_nanos(nanoseconds.try_into().unwrap_or(0))
}

pub(crate) fn now() -> i128 {
    nanoseconds(std::time::SystemTime::now())
}

/// Whether another change now could be given the same time. Some file systems count in steps of two seconds.
pub(crate) fn is_recent(changed: i128, now: i128) -> bool {
    let whole_seconds = changed % 1_000_000_000 == 0;
    (now - changed).abs() < if whole_seconds { 2_000_000_000 } else { CLOCK_TICK_NANOS }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case::within_a_tick(5_001, 5_020, true)]
    #[case::a_tick_later(5_001, 5_021, false)]
    #[case::clock_set_back(5_001, 4_990, true)]
    #[case::far_in_the_future(9_001, 5_000, false)]
    #[case::coarse_times(4_000, 5_999, true)]
    #[case::coarse_times_a_step_later(4_000, 6_000, false)]
    fn a_recent_time_proves_nothing(#[case] changed_ms: i128, #[case] now_ms: i128, #[case] expected: bool) {
        assert_eq!(super::is_recent(changed_ms * 1_000_000, now_ms * 1_000_000), expected);
    }
}
