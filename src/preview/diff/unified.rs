//! A unified diff of two trees, as YAML.

use crate::document::Json;
use crate::document::write_yaml::to_yaml;

const CONTEXT: usize = 3;
/// Past this many comparisons, the differing middle is shown as removed and added whole.
const MAX_CELLS: usize = 4_000_000;

/// Hunks with their `@@` lines. Empty when the two are the same.
pub fn unified(old: &Json, new: &Json) -> Vec<String> {
    let old = to_yaml(old);
    let new = to_yaml(new);
    let lines = align(
        &old.lines().collect::<Vec<_>>(),
        &new.lines().collect::<Vec<_>>(),
    );
    let is_shown = |index: usize| {
        lines
            .iter()
            .take(index + CONTEXT + 1)
            .skip(index.saturating_sub(CONTEXT))
            .any(|(mark, _)| *mark != ' ')
    };
    let marked: Vec<(bool, &(char, &str))> = lines
        .iter()
        .enumerate()
        .map(|(index, line)| (is_shown(index), line))
        .collect();
    let mut out = Vec::new();
    let mut old_line = 1;
    let mut new_line = 1;
    for run in marked.chunk_by(|a, b| a.0 == b.0) {
        let count_without = |left_out| {
            run.iter()
                .filter(|(_, (mark, _))| *mark != left_out)
                .count()
        };
        let old_count = count_without('+');
        let new_count = count_without('-');
        if run.iter().any(|(is_shown, _)| *is_shown) {
            out.push(format!(
                "@@ -{old_line},{old_count} +{new_line},{new_count} @@"
            ));
            out.extend(run.iter().map(|(_, (mark, text))| format!("{mark}{text}")));
        }
        (old_line, new_line) = (old_line + old_count, new_line + new_count);
    }
    out
}

/// Every line of both, marked with a space, `-` or `+`.
fn align<'t>(old: &[&'t str], new: &[&'t str]) -> Vec<(char, &'t str)> {
    let same_start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let ((start, old), (_, new)) = (old.split_at(same_start), new.split_at(same_start));
    let same_end = old
        .iter()
        .rev()
        .zip(new.iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    let ((old, end), (new, _)) = (
        old.split_at(old.len() - same_end),
        new.split_at(new.len() - same_end),
    );

    // At (i, j): how many lines old[i..] and new[j..] have in common, in order.
    let width = new.len() + 1;
    let mut common = vec![
        0_u32;
        if old.len() * new.len() <= MAX_CELLS {
            (old.len() + 1) * width
        } else {
            0
        }
    ];
    let at = |common: &[u32], i: usize, j: usize| common.get(i * width + j).copied().unwrap_or(0);
    for (i, j) in (0..common.len())
        .rev()
        .map(|cell| (cell / width, cell % width))
    {
        let length = match old.get(i).zip(new.get(j)) {
            None => 0,
            Some((a, b)) if a == b => at(&common, i + 1, j + 1) + 1,
            Some(_) => at(&common, i + 1, j).max(at(&common, i, j + 1)),
        };
        if let Some(cell) = common.get_mut(i * width + j) {
            *cell = length;
        }
    }
    let mut lines: Vec<_> = start.iter().map(|line| (' ', *line)).collect();
    let mut i = 0;
    let mut j = 0;
    loop {
        let line = match (old.get(i), new.get(j)) {
            (None, None) => break,
            (Some(a), Some(b)) if a == b => (' ', *a),
            (Some(a), None) => ('-', *a),
            (Some(a), Some(_)) if at(&common, i + 1, j) >= at(&common, i, j + 1) => ('-', *a),
            (_, Some(b)) => ('+', *b),
        };
        (i, j) = (
            i + usize::from(line.0 != '+'),
            j + usize::from(line.0 != '-'),
        );
        lines.push(line);
    }
    lines.extend(end.iter().map(|line| (' ', *line)));
    lines
}
