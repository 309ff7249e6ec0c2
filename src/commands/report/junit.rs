//! Test results in the XML that CI systems read.

use crate::cli::output::one_line;

/// One case. It has passed if there is no failure.
pub struct JunitCase<'c> {
    pub name: &'c str,
    /// `file:line`.
    pub place: &'c str,
    pub failures: &'c [String],
}

pub fn document(cases: &[JunitCase]) -> String {
    let failed = cases
        .iter()
        .filter(|case| !case.failures.is_empty())
        .count();
    let counts = format!(
        "name=\"podberth\" tests=\"{}\" failures=\"{failed}\"",
        cases.len()
    );
    let mut out = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  <testsuite {counts}>\n"
    );
    for JunitCase {
        name,
        place,
        failures,
    } in cases
    {
        let (file, line) = place.rsplit_once(':').unwrap_or((place, ""));
        let name = escape(if name.is_empty() { place } else { name });
        let file = escape(file);
        out += &format!(
            "    <testcase name=\"{name}\" classname=\"{file}\" file=\"{file}\" line=\"{line}\""
        );
        out += &match failures.first() {
            Some(first) => format!(
                ">\n      <failure message=\"{}\">{}</failure>\n    </testcase>\n",
                escape(first),
                failures
                    .iter()
                    .map(|line| escape(line))
                    .collect::<Vec<_>>()
                    .join("\n")
            ),
            None => "/>\n".to_owned(),
        };
    }
    out + "  </testsuite>\n</testsuites>\n"
}

/// XML has no way to write most controls, or U+FFFE and U+FFFF.
fn escape(text: &str) -> String {
    one_line(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
