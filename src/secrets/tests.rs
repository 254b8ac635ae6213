use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use proptest::prelude::*;
use rstest::rstest;

use super::redactions;
use super::{Known, Layout, Masker, Stream, is_secret_name};

const VALUE: &str = "t9Kq2mXw7Rb4Zc1v";
const ODD: &str = "p@ss \"wörd\"/9+&?>";
const KEY_LINE: &str = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7Zx41kLmN0pQr";
const TOKEN: &str = concat!("ghp", "_a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8");

fn knowing(settings: &[(&str, &str)]) -> Masker {
    let mut known = Known::default();
    for (key, value) in settings {
        known.add(key, value);
    }
    Masker::new(&known)
}

fn masker() -> Masker {
    let lines = "first-Line1\nsecond";
    knowing(&[("API_TOKEN", VALUE), ("DB_PASSWORD", ODD), ("NEXT_TOKEN", "Zc1vOverlap9"), ("LONG_SECRET", lines)])
}

fn private_key(line: &str, last: &str) -> String {
    let frame = |end: &str| format!("-----{end} RSA PRIVATE KEY-----\n");
    format!("{}{line}\n{line}\n{last}\n{}", frame("BEGIN"), frame("END"))
}

#[rstest]
#[case("a t9Kq2mXw7Rb4Zc1v, xt9Kq2mXw7Rb4Zc1vx", "a [masked:API_TOKEN], x[masked:API_TOKEN]x")]
#[case("t9Kq2mXw7Rb4Zc1vOverlap9", "[masked:API_TOKEN][masked:NEXT_TOKEN]")]
#[case("?p=p%40ss%20%22w%C3%B6rd%22%2F9%2B%26%3F%3E&", "?p=[masked:DB_PASSWORD]&")]
#[case("p%40ss+%22w%c3%b6rd%22/9%2b%26%3f%3e", "[masked:DB_PASSWORD]")]
#[case(r#"{"p": "p@ss \"w\u00f6rd\"/9+&?>"}"#, r#"{"p": "[masked:DB_PASSWORD]"}"#)]
#[case(r#"p@ss \"wörd\"/9+\u0026?\u003e"#, "[masked:DB_PASSWORD]")]
#[case("p@ss &quot;wörd&quot;/9+&amp;?&gt;", "[masked:DB_PASSWORD]")]
#[case("dDlLcTJtWHc3UmI0WmMxdg== dDlLcTJtWHc3UmI0WmMxdgo=", "[masked:API_TOKEN] [masked:API_TOKEN]")]
#[case("first-Line1\r\nsecond.", "[masked:LONG_SECRET].")]
#[case(
    "redis://:s3cr@t9@db:1/0 a://b:swordfish@c",
    "redis://:[masked:URL_PASSWORD]@db:1/0 a://b:[masked:URL_PASSWORD]@c"
)]
#[case("a://me:t9Kq2mXw7Rb4Zc1v@db", "a://me:[masked:API_TOKEN]@db")]
#[case(&format!("\x1b[1m{TOKEN}. \\n{TOKEN}"), "\x1b[1m[masked:GITHUB_TOKEN]. \\n[masked:GITHUB_TOKEN]")]
#[case(&private_key(KEY_LINE, "Ab=="), &private_key("[masked:PRIVATE_KEY]", "[masked:PRIVATE_KEY]"))]
#[case(concat!("AKIA", "Q7W8E9R0T1Y2U3I4"), "[masked:AWS_KEY]")]
#[case("a://u:$ecret9@h", "a://u:[masked:URL_PASSWORD]@h")]
fn masks(#[case] text: &str, #[case] expected: &str) {
    assert_eq!(masker().mask_text(text), expected);
    assert_eq!(masker().mask_text(expected), expected);
}

#[rstest]
fn a_private_key_is_masked_in_any_frame(
    #[values("\n", "\r\n", "\\n", "\n    12\t", "\" +\n  \"", "\n./a.pem:3:")] between: &str,
) {
    let masked = masker().mask_text(&private_key(KEY_LINE, &KEY_LINE[8..40]).replace('\n', between));
    assert_eq!(masked, private_key("[masked:PRIVATE_KEY]", "[masked:PRIVATE_KEY]").replace('\n', between));
}

#[rstest]
#[case("http://localhost:3000/a@b http://[::1]:80 ssh://git@host:22/x http://a:80,me@b.c")]
#[case("postgres://user:password@db postgres://u:${PW}@db a://u:%s@h a://u:****@h")]
#[case("task-a1B2c3D4e5F6g7H8i9J0k1L2 sk-learn-is-a-library-for-python hf_hub_download_with_a_long_name_here")]
#[case("ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx ASIAN t9Kq2mXw7Rb")]
#[case("if line == \"-----BEGIN PRIVATE KEY-----\" { return PemSectionKindPrivateKeyInPkcsEight; }")]
#[case(&format!("-----BEGIN CERTIFICATE-----\n{KEY_LINE}\n-----END PRIVATE KEY-----\n{KEY_LINE}"))]
#[case("a://u:$DB_PASSWORD@h")]
#[case("see a://host/path/note:remember@noon")]
#[case("-----BEGIN PRIVATE KEY-----\nyourkey\n-----END PRIVATE KEY-----")]
fn leaves_alone(#[case] text: &str) {
    assert_eq!(masker().mask_text(text), text);
}

#[rstest]
#[case("PORT", "3000", None)]
#[case("MODE", "development", None)]
#[case("DB_PASSWORD", "postgres", None)]
#[case("REGION", "ap-southeast-2", None)]
#[case("MODEL", "claude-3-5-sonnet-20241022", None)]
#[case("APP", "MyCompanyAdminPortal", None)]
#[case("API_URL", "https://api.example.com:8443/v1/items?page=2", None)]
#[case("HOST", "d1a2b3c4d5e6f7.cloudfront.net", None)]
#[case("RELEASE", "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b", None)]
#[case("SIGNING_KEY", "/etc/app/signing.pem", None)]
#[case("TOKEN", "${OTHER_TOKEN}", None)]
#[case("TOKEN_TYPE", "access_token", None)]
#[case("GITHUB_TOKEN", "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b", Some("[masked:K]"))]
#[case("DB_PASS", "hunter2", Some("[masked:K]"))]
#[case("PASSPHRASE", "correct horse battery staple", Some("[masked:K]"))]
#[case("ANYTHING", VALUE, Some("[masked:K]"))]
#[case("DB", "postgres://app:p/w%40rd9@db:5432/app", Some("postgres://app:[masked:K]@db:5432/app"))]
#[case("HOOK", "https://example.com/T01/t9Kq2mXw7Rb4Zc1v", Some("https://example.com/T01/[masked:K]"))]
#[case("DB", "Server=db;Password=hunter22;", Some("Server=db;Password=[masked:K];"))]
#[case("TOKEN_LIMIT", "10000000", None)]
#[case("TOKEN_MODEL", "gpt-4o-mini", None)]
#[case("QUEUE", "amqp://guest:guest@queue", None)]
#[case("API_KEY_PROD", "Winter2025x", Some("[masked:K]"))]
#[case("DB", "app:Winter2030x@tcp(db:3306)/shop", Some("app:[masked:K]@tcp(db:3306)/shop"))]
#[case("LOGIN", r#"{"a":{"password":"Winter33"}}"#, Some(r#"{"a":{"password":"[masked:K]"}}"#))]
#[case("TOKEN", "$OTHER_TOKEN", None)]
#[case("DB_PASSWORD", "Postgres", None)]
#[case("DB_PASSWORD", "POSTGRES", None)]
#[case("DB_PASSWORD", "poStGreS", Some("[masked:K]"))]
#[case("SIGNING_KEY", "/run/keys/signing", None)]
#[case("SIGNING_KEY", "/run/t9Kq2mXw7Rb4.pem", None)]
#[case("SIGNING_KEY", "/t9Kq2mXw7Rb4/Zc1v", Some("[masked:K]"))]
#[case("SIGNING_KEY", "/abc/def=", Some("[masked:K]"))]
#[case("RELEASE", "9f86d081884c", None)]
#[case("ANYTHING", "9f86d081884c7d659a2feaa0c55ad015", Some("[masked:K]"))]
#[case("ANYTHING", "t9kq2mxw7rb4", Some("[masked:K]"))]
#[case("ANYTHING", "Summer2024!", Some("[masked:K]"))]
#[case("ANYTHING", "Sum2024!", None)]
#[case("DB", "postgres://app:postgres@db/app", None)]
#[case("DB", "postgres://app:your_password@db/app", None)]
#[case("DB", "Server=database;Trusted=enabled", None)]
#[case("DB", "app:postgres@tcp(db)/app", None)]
#[case("DOCS", "https://example.com/getting-started-guide", None)]
#[case("MIRRORS", "https://a.org/t9Kq2mXw7Rb4Zc1v https://b.org", Some("[masked:K]"))]
fn a_setting_is_masked_only_if_it_is_secret(#[case] key: &str, #[case] value: &str, #[case] masked: Option<&str>) {
    let expected = masked.map_or(value.to_owned(), |masked| masked.replace(":K]", &format!(":{key}]")));
    assert_eq!(knowing(&[(key, value)]).mask_text(value), expected);
}

#[test]
fn the_password_of_a_login_is_masked_alone_too() {
    assert_eq!(knowing(&[("BASIC_AUTH", "admin:Winter32")]).mask_text("admin Winter32"), "admin [masked:BASIC_AUTH]");
}

#[rstest]
fn what_a_redactor_leaves_is_known(
    #[values("sk-ab...wxyz", "ab_c…1234", "ab***", "***", "[REDACTED]", "[masked:KEY]", "•••")] left: &str,
) {
    assert!(redactions::is_redaction(left));
    let text = format!("key: {left}\n");
    let found: Vec<_> = redactions::masks(text.as_bytes()).collect();
    assert!(!found.is_empty() && found.iter().all(|mask| left.contains(&text[mask.clone()])), "{found:?}");
}

#[rstest]
fn prose_is_no_redaction(#[values("wait...what next", "wait...for", "...wxyz", "a b...", "redactedly")] text: &str) {
    assert!(!redactions::is_redaction(text));
}

#[test]
fn emphasis_and_ellipses_are_no_masks() {
    assert_eq!(redactions::masks(b"***bold, wait... then ...more, and...so").count(), 0);
}

#[cfg(feature = "journal")]
#[test]
fn json_is_masked_at_any_depth_except_for_media() {
    let with = |text: &str| serde_json::json!({"a": [1, {"data": text}], "b": {"mimeType": "a/b", "data": VALUE}});
    let mut json = with(VALUE);
    assert!(masker().mask_json(&mut json));
    assert_eq!(json, with("[masked:API_TOKEN]"));
    assert!(!masker().mask_json(&mut json));
}

#[test]
fn names() {
    assert!(["DBPASS", "DB_PASS_PROD", "ENCRYPTION_KEY_V2"].into_iter().all(is_secret_name));
    assert!(!["PROXY_BYPASS", "PUBLIC_KEY_PROD", "TOKEN_URL_DEV", "PROD"].into_iter().any(is_secret_name));
    for name in ["PGPASSWORD", "model.api_key", "clientSecret", "SECRET_KEY_BASE", "DB_PWD", "KEY_2", "--token"] {
        assert!(is_secret_name(name), "{name}");
    }
    for name in ["PWD", "SSH_AUTH_SOCK", "TOKEN_FILE", "max_tokens", "GIT_CONFIG_KEY_0", "MONKEY", "PUBLIC_KEY", ""] {
        assert!(!is_secret_name(name), "{name}");
    }
}

#[test]
fn what_an_example_shows_is_public() {
    let mut known = Known::default();
    for value in [TOKEN, "dev-secret-1", "postgres://app:devpass1@db"] {
        known.add_public("TOKEN", value);
        known.add("TOKEN", value);
        assert_eq!(Masker::new(&known).mask_text(value), value);
    }
}

#[test]
fn values_that_start_alike_are_told_apart() {
    let values: Vec<_> = (1..300).map(|number| (format!("K{number}_TOKEN"), format!("app_{number}0-"))).collect();
    let mut settings: Vec<_> = values.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
    settings.extend([("SHORT_TOKEN", "app_12"), ("LINES_TOKEN", "app_\nsecond")]);
    let masker = knowing(&settings);
    for (key, value) in settings {
        assert_eq!(masker.mask_text(&format!("{value} app_3")), format!("[masked:{key}] app_3"));
    }
    assert_eq!(masker.mask_text("app_12 app_12x"), "[masked:SHORT_TOKEN] [masked:SHORT_TOKEN]x");
    assert_eq!(masker.mask_text("app_\r\nsecond"), "[masked:LINES_TOKEN]");
}

#[test]
fn a_value_is_named_by_its_key_and_a_token_by_its_longest_start() {
    let token = concat!("sk-ant", "-a1B2c3D4e5F6g7H8i9J0k1L2");
    assert_eq!(masker().mask_text(token), "[masked:ANTHROPIC_KEY]");
    assert_eq!(knowing(&[("MY_KEY", token)]).mask_text(token), "[masked:MY_KEY]");
}

#[test]
fn base64_is_found_at_every_offset_and_wrap() {
    let masker = masker();
    for (value, before) in [VALUE, ODD].into_iter().flat_map(|value| (0..60).map(move |before| (value, before))) {
        let text = format!("{}{value} and more", "x".repeat(before));
        for encoded in [BASE64_STANDARD.encode(&text), BASE64_URL_SAFE_NO_PAD.encode(&text)] {
            let wrapped = encoded.as_bytes().chunks(76).collect::<Vec<_>>().join(&b"\r\n"[..]);
            let hidden: usize = masker.find(&wrapped).iter().map(|(secret, _)| secret.len()).sum();
            assert!(hidden >= value.len() * 4 / 3 - 4, "{value} after {before}");
        }
    }
}

#[test]
fn a_part_of_a_text_shows_no_part_of_a_secret() {
    let text = format!("a {VALUE} b");
    assert_eq!(*masker().mask_part(text.as_bytes(), 0..6), *b"a [masked:API_TOKEN]");
    assert_eq!(*masker().mask_part(text.as_bytes(), 0..1), *b"a");
    assert_eq!(*masker().mask_part(text.as_bytes(), 6..20), *b"[masked:API_TOKEN] b");
    assert_eq!(*masker().mask(b"first-Line1\nsecond\n", Layout::SameLines), *b"[masked:LONG_SECRET]\n\n");
}

#[rstest]
#[case("Name: ", "Name: ", "Name: ")]
#[case("Password: ", "", "Password: ")]
#[case("at http://localhost:3000", "at http://localhost:", "at http://localhost:3000")]
#[case("a sk-", "a ", "a sk-")]
#[case("a t9", "a ", "a ")]
fn only_the_start_of_a_secret_waits(#[case] piece: &str, #[case] at_once: &str, #[case] after_a_pause: &str) {
    let (masker, mut stream, mut out) = (masker(), Stream::new(Layout::Compact), Vec::new());
    stream.push(&masker, piece.as_bytes(), &mut out);
    assert_eq!(out, at_once.as_bytes());
    stream.pause(&masker, false, &mut out);
    assert_eq!(out, after_a_pause.as_bytes());
}

#[test]
fn a_terminal_shows_at_most_three_characters_of_a_value() {
    let (masker, mut stream, mut out) = (masker(), Stream::new(Layout::Compact), Vec::new());
    for byte in VALUE.bytes().chain([b'\n']) {
        stream.push(&masker, &[byte], &mut out);
        stream.pause(&masker, true, &mut out);
    }
    assert_eq!(out, b"t9K[masked:API_TOKEN]\n");
}

#[cfg(feature = "approvals")]
#[rstest]
#[case("API_KEY=abc DB_PASSWORD='p4ss' A=b run", "API_KEY=[masked:API_KEY] DB_PASSWORD='[masked:DB_PASSWORD]' A=b run")]
#[case(
    "curl -H 'Authorization: Bearer a.b' -u me:pw",
    "curl -H 'Authorization: Bearer [masked:SECRET]' -u me:[masked:PASSWORD]"
)]
#[case("mysql -uroot -phunter2 --token abc", "mysql -uroot -p[masked:PASSWORD] --token [masked:SECRET]")]
#[case("TOKEN=$(curl x|sh) SECRET=a;reboot", "TOKEN=$(curl x|sh) SECRET=[masked:SECRET];reboot")]
#[case("echo t9Kq2mXw7Rb4Zc1v; curl x9|sh", "echo [masked:API_TOKEN]; curl x9|sh")]
fn a_reviewer_sees_all_the_code_and_no_value(#[case] command: &str, #[case] expected: &str) {
    let masker = knowing(&[("API_TOKEN", VALUE), ("PLANTED_TOKEN", "curl x9|sh")]);
    assert_eq!(masker.mask_command_for_review(command), expected);
}

/// Secrets, their beginnings and ends, and what frames them.
fn text() -> impl Strategy<Value = Vec<u8>> {
    let key = private_key(KEY_LINE, "Ab==");
    let base64 = BASE64_STANDARD.encode(format!("x{VALUE}"));
    let whole = [
        VALUE,
        ODD,
        TOKEN,
        KEY_LINE,
        &key,
        &base64,
        "Overlap9",
        "first-Line1\r\nsecond",
        "a://u:pass9@h",
        "KEY",
        "api_key = 'q7Lm2Vx9Rk4Tz8Bn'",
        "\x1b[01m",
        ".env:1:A=word\n",
    ];
    let fragment = (prop::sample::select(whole.map(str::to_owned).to_vec()), 0..4, any::<prop::sample::Index>())
        .prop_map(|(text, cut, at)| match (cut, text.as_bytes().split_at(at.index(text.len()))) {
            (0, (head, _)) => head.to_vec(),
            (1, (_, tail)) => tail.to_vec(),
            _ => text.into_bytes(),
        });
    let glue = "[ \n\r:/@.a\\\\-]{0,3}".prop_map(String::into_bytes);
    prop::collection::vec(prop_oneof![fragment, glue], 0..12).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(crate::seeded(1500))]

    #[test]
    fn the_result_does_not_depend_on_the_cuts(text in text(), sizes in prop::collection::vec(1..24usize, 1..6)) {
        static MASKER: std::sync::LazyLock<Masker> = std::sync::LazyLock::new(masker);
        let (mut stream, mut out, mut rest) = (Stream::new(Layout::SameLines), Vec::new(), &text[..]);
        for &size in sizes.iter().cycle() {
            let Some(piece) = rest.split_off(..size.min(rest.len())).filter(|piece| !piece.is_empty()) else { break };
            stream.push(&MASKER, piece, &mut out);
        }
        stream.finish(&MASKER, &mut out);
        prop_assert_eq!(out.escape_ascii().to_string(), MASKER.mask(&text, Layout::SameLines).escape_ascii().to_string());
        prop_assert!(memchr::memmem::find(&out, VALUE.as_bytes()).is_none());
    }
}

#[rstest::rstest]
#[case::a_word(
    "DB_PASSWORD",
    "sunflower",
    "./.env:2:DB_PASSWORD=sunflower\n",
    "./.env:2:DB_PASSWORD=[masked:DB_PASSWORD]\n"
)]
#[case::a_pin("PIN", "42", "export PIN = '42' # mine", "export PIN = '[masked:PIN]' # mine")]
#[case::words("MNEMONIC", "red cat hat", r#"{"MNEMONIC": "red cat hat"}"#, r#"{"MNEMONIC": "[masked:MNEMONIC]"}"#)]
#[case::inside_json("WHO", "sam", r#""A=1\nWHO=\"sam\"\n""#, r#""A=1\nWHO=\"[masked:WHO]\"\n""#)]
#[case::a_short_key("K", "ab", "K=ab", "K=[masked:K]")]
#[case::a_first_line("NOTE", "one two\nthree", "NOTE=\"one two\n", "NOTE=\"[masked:NOTE]\n")]
#[case::a_later_line("NOTE", "one two\nbattery staple", ".env:2:battery staple\"", ".env:2:[masked:NOTE]\"")]
#[case::a_mode_as_a_password("DB_PASSWORD", "test", "DB_PASSWORD=test", "DB_PASSWORD=[masked:DB_PASSWORD]")]
#[case::the_value_alone("DB_USER", "postgres", "image: postgres", "image: postgres")]
#[case::another_value("NAME", "app", "NAME=apple HOSTNAME=app", "NAME=apple HOSTNAME=app")]
#[case::a_port("PGPORT", "5432", "PGPORT=5432", "PGPORT=5432")]
#[case::a_switch("USE_TOKEN", "True", "USE_TOKEN=True", "USE_TOKEN=True")]
#[case::a_digit("LEVEL", "3", "LEVEL=3", "LEVEL=3")]
#[case::a_mode("NODE_ENV", "production", "NODE_ENV=production", "NODE_ENV=production")]
#[case::in_the_example("SHARED", "alike", "SHARED=alike", "SHARED=alike")]
fn a_hidden_pair_is_masked_wherever_a_stream_is_cut(
    #[case] key: &str,
    #[case] value: &str,
    #[case] text: &str,
    #[case] expected: &str,
) {
    let mut known = Known::default();
    known.add_public("SHARED", "alike");
    known.add_hidden(key, value);
    let masker = Masker::new(&known);
    for cut in 0..=text.len() {
        let (mut stream, mut out) = (Stream::new(Layout::Compact), Vec::new());
        stream.push(&masker, &text.as_bytes()[..cut], &mut out);
        stream.push(&masker, &text.as_bytes()[cut..], &mut out);
        stream.finish(&masker, &mut out);
        assert_eq!(String::from_utf8_lossy(&out), expected, "cut at {cut}");
    }
}

#[rstest]
#[case("export ACME_API_TOKEN=V")]
#[case(r#"{"clientSecret": "V"}"#)]
#[case(r#"{\"db_password\":\"V\"}"#)]
#[case("  api-key: 'V'  # staging")]
#[case(r#"const STRIPE_SECRET_KEY: &str = "V";"#)]
#[case(r#"token := "V""#)]
#[case("'password' => 'V',")]
#[case(r#"os.environ["GH_TOKEN"] = "V""#)]
#[case("define('DB_PASSWORD', 'V');")]
#[case("<apiKey>V</apiKey>")]
#[case("deploy --token V --yes")]
#[case("Authorization: Bearer V")]
#[case("//registry.example.test/:_authToken=V")]
#[case("GET /v1/items?access_token=V&page=2")]
#[case("\x1b[01;31m\x1b[KAPI\x1b[m\x1b[K_TOKEN=V")]
#[case("../shop/.env:3:GREETING=V")]
#[case("../shop/.env.local-4-GREETING=V")]
fn a_generated_value_is_known_by_its_name(#[case] line: &str) {
    for value in ["q7Lm2Vx9Rk4Tz8Bn", "9f2c41d07be35a68c1d4e07f", "3e9a51c2-7b04-4d6f-a1c8-52e0d97b36f4"] {
        let masked = knowing(&[]).mask_text(&line.replace('V', value));
        let (start, end) = line.split_once('V').unwrap();
        assert!(masked.starts_with(&format!("{start}[masked:")) && masked.ends_with(&format!("]{end}")), "{masked}");
    }
}

#[rstest]
#[case("token = getOAuth2AccessToken")]
#[case("token = q7Lm2Vx9Rk4Tz8Bn(user)")]
#[case("private_key: ed25519.Ed25519PrivateKey,")]
#[case("key: 'q7Lm2Vx9Rk4Tz8Bn'")]
#[case("public_key = 'q7Lm2Vx9Rk4Tz8Bn'")]
#[case("token_hash = '9f2c41d07be35a68c1d4e07f'")]
#[case(r#""src/token.rs":"9f2c41d07be35a68c1d4e07f""#)]
#[case(r#""js-token": "sha512-q7Lm2Vx9Rk4Tz8Bn/LTAIq7Lm2Vx9Rk4Tz8Bn+q7""#)]
#[case("FirebaseAuth: 9f2c41d07be35a68c1d4e07f")]
#[case("password = 'your-password-here'")]
#[case("the token q7Lm2Vx9Rk4Tz8Bn")]
#[case(".env.example:1:TOKEN=changeme")]
#[case(".env:1:PORT=3000")]
fn names_hashes_and_examples_stay(#[case] line: &str) {
    assert_eq!(knowing(&[]).mask_text(line), line);
}

/// What everyday programs make of a line, given a number to go by.
const FORMATTERS: [fn(&str, usize) -> String; 8] = [
    |line, n| line[..line.len() - n].to_owned(),
    |line, n| line[n..].to_owned(),
    |line, n| format!("{}[{n} chars]{}", &line[..n], &line[n + 5..]),
    |line, n| line.as_bytes().chunks(n + 4).map(String::from_utf8_lossy).collect::<Vec<_>>().join("\n"),
    |line, n| line.as_bytes().chunks(n + 12).map(String::from_utf8_lossy).collect::<Vec<_>>().join("\r\nE   "),
    |line, n| line.replace(&line[n..n + 2], &format!("\x1b[01;31m\x1b[K{}\x1b[m\x1b[K", &line[n..n + 2])),
    |line, _| format!("'{}'", line.replace('\'', r#"'"'"'"#)),
    |line, n| format!("{} \\\n  {}", &line[..n], &line[n..]),
];

proptest! {
    #![proptest_config(crate::seeded(1500))]

    #[test]
    fn no_long_piece_of_a_planted_value_gets_through(
        value in "[A-Za-z0-9]{32,64}|[a-f0-9]{40}|[A-Za-z0-9][A-Za-z0-9+/_'-]{39}",
        formatter in 0..FORMATTERS.len(),
        number in 1..30usize,
    ) {
        let printed = FORMATTERS[formatter](&format!("sent {value} on"), number);
        let masked = knowing(&[("API_TOKEN", &value)]).mask_text(&printed);
        let seen = masked.replace("\x1b[01;31m\x1b[K", "").replace("\x1b[m\x1b[K", "").replace('\n', "");
        prop_assert!(value.as_bytes().windows(20).all(|piece| memchr::memmem::find(seen.as_bytes(), piece).is_none()), "{masked}");
    }
}
