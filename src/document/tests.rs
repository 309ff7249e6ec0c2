use super::write_yaml::to_yaml;
use super::*;

fn read(text: &str) -> String {
    parse_one(text).map_or_else(
        |problem| problem.in_file("f").to_string(),
        |node| node.to_json().to_string(),
    )
}

#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    assert_eq!(
        read("[yes, 'yes', !!str 1, 0644, 0x1F, 1_000, .5, 1.10, ~, 1.2.3, 1e3]"),
        r#"[true,"yes","1",420,31,1000,0.5,1.10,null,"1.2.3",1e3]"#
    );
    let labels = View::map(View::Text)
        .convert(&parse_one("{a: yes, b: 1.10, on: 010}").unwrap())
        .unwrap();
    assert_eq!(labels.to_string(), r#"{"a":"yes","b":"1.10","on":"010"}"#);
}

#[test]
fn merge_keys_yield_to_the_maps_own() {
    assert_eq!(
        read("- &a {x: 1, z: 1}\n- &b {x: 2, w: 2}\n- {<<: [*a, *b], z: 3}"),
        r#"[{"x":1,"z":1},{"x":2,"w":2},{"z":3,"x":1,"w":2}]"#
    );
}

#[test]
fn what_kubectl_reads_beyond_the_specification_is_read() {
    assert_eq!(
        read("a: [\n  1,\n]\nb: {\nc: 2}"),
        r#"{"a":[1],"b":{"c":2}}"#
    );
    assert_eq!(read("a:\n  b: \"one\ntwo\""), r#"{"a":{"b":"one two"}}"#);
    assert_eq!(read("a:\tb"), r#"{"a":"b"}"#);
    assert_eq!(read("{: a, b: !!str }"), r#"{"":"a","b":""}"#);
}

#[test]
fn mistakes_are_reported_with_their_place() {
    for (text, expected) in [
        (
            "a: 1\nb: 2\na: 3",
            "f:3:1: duplicate key \"a\" (first on line 1)",
        ),
        (
            "{\"a\": 1,\n \"a\": 2}",
            "f:2:2: duplicate key \"a\" (first on line 1)",
        ),
        (
            "```yaml\na: 1\n```",
            "f:1:1: not valid YAML: unexpected character: ``'; take off the Markdown fence",
        ),
        (
            "a:\u{a0}1\nb: 2",
            "f:2:2: not valid YAML: mapping values are not allowed in this context; line 1 has a no-break space after its colon",
        ),
        (
            "a:\n\tb: 1",
            "f:2:1: a tab in the indentation; YAML is indented with spaces",
        ),
        (
            "{\"a\": [1,\n 2",
            "f:2:2: not valid JSON: EOF while parsing a list",
        ),
        (
            "a: {{ .Values.a }}",
            "f:1:5: a key must be text; is this a template that was not rendered?",
        ),
        (
            "a: 1\nb: 'c\u{1b}'",
            "f:2:6: a control character; take it out, or write it as \\x1b inside double quotes",
        ),
        (
            "a: [>5]",
            "f:1:5: not valid YAML: unexpected character: `>'; inside {} or [], text that starts with | or > needs quotes",
        ),
        ("[8E88888] 8", "f:1:2: not valid JSON: number out of range"),
        (
            "a: {b: $(c['d'])}",
            "f:1:11: not valid YAML: while parsing a flow mapping, did not find expected ',' or '}'; inside {} or [], text with a bracket needs quotes",
        ),
        (
            "a: &b 1\n---\nc: *b",
            "f:3:4: no anchor of this name is above, in the same document; an alias cannot reach across \"---\", so repeat the value",
        ),
        ("a: &a [*a]", "f:1:8: an alias inside its own anchor"),
        (
            "a: 1\n---\nb: 2",
            "f:3:1: this file may hold only one document",
        ),
    ] {
        assert_eq!(read(text), expected);
    }
}

#[test]
fn nesting_and_aliases_are_bounded() {
    for deep in [
        "[".repeat(100_000) + &"]".repeat(100_000),
        "- ".repeat(100_000),
        format!("a: {}", "{a: ".repeat(100_000)),
    ] {
        assert!(
            read(&deep).ends_with("nested more than 100 levels deep"),
            "{}",
            read(&deep)
        );
    }
    let bomb: String = (1..30)
        .map(|n| format!("- &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1))
        .collect();
    assert!(read(&format!("- &a0 x\n{bomb}")).ends_with("aliases expand to more than 32 MiB"));
}

#[test]
fn every_encoding_gives_the_same_text() {
    let text = "a: é😀\r\n";
    let utf16 = |mark: &str, bytes: fn(u16) -> [u8; 2]| {
        format!("{mark}{text}")
            .encode_utf16()
            .flat_map(bytes)
            .collect()
    };
    for bytes in [
        format!("\u{feff}{text}").into_bytes(),
        utf16("\u{feff}", u16::to_le_bytes),
        utf16("\u{feff}", u16::to_be_bytes),
    ] {
        assert_eq!(decode(&bytes).unwrap(), text);
    }
    let unmarked: Vec<u8> = utf16("", u16::to_le_bytes);
    assert_eq!(
        decode(&unmarked).unwrap_err().in_file("f").to_string(),
        "f:1:2: a NUL character: this is not text, or is UTF-16 with no byte order mark; save the file as UTF-8"
    );
    assert_eq!(
        decode(b"a: 1\nb: \xe9")
            .unwrap_err()
            .in_file("f")
            .to_string(),
        "f:2:4: not valid UTF-8; save the file as UTF-8"
    );
}

#[test]
fn what_is_written_reads_back_the_same() {
    let long = "k".repeat(2000);
    let texts = [
        "",
        " a",
        "a: b",
        "a #b",
        "no",
        "1.10",
        "010",
        "null",
        "<<",
        "- a",
        "a\nb",
        "a\nb\n",
        "a\n\n",
        "\n a",
        "a\r\nb",
        "é\u{2028}\u{85}",
        &long,
    ];
    for text in texts {
        let json = Json::object([(
            text,
            Json::array([
                text.into(),
                Json::array([text]),
                Json::object([(text, text.into())]),
                Json::Array(Vec::new()),
            ]),
        )]);
        assert!(
            parse_one(&to_yaml(&json)).unwrap().to_json() == json,
            "{}",
            to_yaml(&json)
        );
    }
}

#[test]
fn a_written_string_has_no_control_character_and_means_the_same_to_serde_json() {
    for character in ('\0'..='\u{ff}').chain(['\u{2028}', '\u{feff}', '😀']) {
        let (text, mut written) = (format!("a{character}{character}Z"), String::new());
        write_json(&mut written, &text);
        assert_eq!(serde_json::from_str::<String>(&written).unwrap(), text);
        assert!(!written.contains(char::is_control), "{written:?}");
    }
}
