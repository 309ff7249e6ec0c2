//! The wall clock, calendar dates, and jitter.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

const DAY: u64 = 86_400;
/// From 1 March of year 0 to 1970. A year that starts in March has its leap day last.
const EPOCH_DAYS: u64 = 719_468;

pub fn since_epoch() -> Duration {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
}

/// Zero once the deadline has passed.
pub fn left(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(Instant::now())
}

/// Year, month, day, hour, minute and second in UTC.
pub fn calendar(unix_seconds: u64) -> [u64; 6] {
    let days = unix_seconds / DAY + EPOCH_DAYS;
    let time = unix_seconds % DAY;
    let estimate = days * 400 / 146_097 + 1;
    let year = (0..=estimate)
        .rev()
        .find(|year| days_before(*year) <= days)
        .unwrap_or(0);
    let day_of_year = days - days_before(year);
    let month = (5 * day_of_year + 2) / 153;
    let day = day_of_year - days_before_month(month) + 1;
    [
        year + month / 10,
        (month + 2) % 12 + 1,
        day,
        time / 3600,
        time / 60 % 60,
        time % 60,
    ]
}

/// The reverse of [`calendar`]. Dates before 1970 give zero.
pub fn unix_seconds([year, month, day, hour, minute, second]: [u64; 6]) -> u64 {
    let days = days_before(year.saturating_sub(u64::from(month < 3)))
        + days_before_month((month + 9) % 12)
        + day;
    (days * DAY + hour * 3600 + minute * 60 + second).saturating_sub((EPOCH_DAYS + 1) * DAY)
}

fn days_before(year: u64) -> u64 {
    year * 365 + year / 4 - year / 100 + year / 400
}

fn days_before_month(months_after_march: u64) -> u64 {
    (153 * months_after_march + 2) / 5
}

/// RFC 3339, to the millisecond.
pub fn timestamp(since_epoch: Duration) -> String {
    let [year, month, day, hour, minute, second] = calendar(since_epoch.as_secs());
    format!(
        "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{:03}Z",
        since_epoch.subsec_millis()
    )
}

/// RFC 3339, rounded down to the second.
pub fn parse_timestamp(text: &str) -> Option<Duration> {
    let (local, rest) = text.split_at_checked("1970-01-01T00:00:00".len())?;
    let local = unix_seconds(numbers(local)?);
    let zone = rest.trim_start_matches(|c: char| c == '.' || c.is_ascii_digit());
    let offset = |text| numbers(text).map(|[hours, minutes]| hours * 3600 + minutes * 60);
    let seconds = match zone.split_at_checked(1)? {
        ("Z", "") => local,
        ("+", text) => local.saturating_sub(offset(text)?),
        ("-", text) => local + offset(text)?,
        _ => return None,
    };
    Some(Duration::from_secs(seconds))
}

fn numbers<const N: usize>(text: &str) -> Option<[u64; N]> {
    let mut numbers = Vec::new();
    for part in text.split(['-', 'T', ':']) {
        numbers.push(part.parse::<u16>().ok()?.into());
    }
    numbers.try_into().ok()
}

/// For jitter, names and trace ids. Keys come from ring.
pub fn random() -> u64 {
    RandomState::new().hash_one(())
}

/// `duration`, shortened by up to a fifth, so that replicas drift apart and none is ever late.
pub fn jittered(duration: Duration) -> Duration {
    duration.mul_f64(1.0 - (random() % 200) as f64 / 1000.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timestamp_may_have_a_fraction_and_a_zone() {
        for (text, seconds) in [
            ("2000-02-29T12:34:56Z", Some(951_827_696)),
            ("2000-02-29T12:34:56.789123Z", Some(951_827_696)),
            ("2000-02-29T18:04:56+05:30", Some(951_827_696)),
            ("2000-02-29T04:34:56.5-08:00", Some(951_827_696)),
            ("2000-02-29T12:34:56", None),
            ("2000-02-29", None),
            ("2000-02-29T12:34:5é", None),
        ] {
            assert_eq!(parse_timestamp(text), seconds.map(Duration::from_secs));
        }
    }

    #[test]
    fn dates_are_right_in_both_directions() {
        assert_eq!(timestamp(Duration::ZERO), "1970-01-01T00:00:00.000Z");
        assert_eq!(
            timestamp(Duration::from_millis(951_827_696_789)),
            "2000-02-29T12:34:56.789Z"
        );
        assert_eq!(calendar(4_107_542_400), [2100, 3, 1, 0, 0, 0]);
        for seconds in (0..5_000_000_000).step_by(86_399 * 3) {
            assert_eq!(unix_seconds(calendar(seconds)), seconds);
        }
    }
}
