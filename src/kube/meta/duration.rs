//! Durations, as Kubernetes spells them.

use core::time::Duration;

use crate::document::{Invalid, is_not};

/// `5s`, `1m30s`, `250ms`, and also `90d`.
pub fn parse(text: &str) -> Result<Duration, Invalid> {
    const UNITS: [(&str, f64); 5] = [
        ("ms", 0.001),
        ("s", 1.0),
        ("m", 60.0),
        ("h", 3600.0),
        ("d", 86_400.0),
    ];
    const CENTURY: f64 = 100.0 * 366.0 * 86_400.0;
    let invalid = || is_not(text, "a duration, such as 500ms, 5s, 1h30m or 90d");
    let mut rest = text;
    let mut seconds = 0.0;
    while !rest.is_empty() && text != "0" {
        let length = rest.find(|c: char| !c.is_ascii_digit() && c != '.');
        let (number, after) = rest.split_at(length.ok_or_else(invalid)?);
        let known = UNITS.into_iter().find(|(unit, _)| after.starts_with(unit));
        let (unit, scale) = known.ok_or_else(invalid)?;
        seconds += number.parse::<f64>().map_err(|_| invalid())? * scale;
        rest = after.strip_prefix(unit).unwrap_or_default();
    }
    if text.is_empty() || seconds > CENTURY {
        Err(invalid())
    } else {
        Ok(Duration::from_secs_f64(seconds))
    }
}

/// Spells a duration in the largest unit that gives a whole number.
pub fn text(duration: Duration) -> String {
    match duration.as_secs() {
        0 => "0s".to_owned(),
        seconds if seconds % 3600 == 0 => format!("{}h", seconds / 3600),
        seconds if seconds % 60 == 0 => format!("{}m", seconds / 60),
        seconds => format!("{seconds}s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_need_a_unit() {
        assert_eq!(parse("1m30.5s"), Ok(Duration::from_millis(90_500)));
        assert_eq!(parse("250ms"), Ok(Duration::from_millis(250)));
        for bad in ["", "5", "s", "-1s", "1e9s", "99999999999999999999d", "5 s"] {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }
}
