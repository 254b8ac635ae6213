//! Uses of a protected file that show no secret and open no access. They ask, where others are denied.

use super::operands::{FileEffect, Use};
use crate::approvals::arguments::Arguments;
use crate::approvals::catalog::DATA;
use crate::approvals::fnmatch;
use crate::approvals::shell::{Command, name_length};
use crate::approvals::word::Word;
use crate::decision::{Access, Decision, Verdict};
use crate::resolve::{Expect, Resolver};

pub(super) fn is_harmless(
    resolver: &Resolver,
    command: &Command,
    arguments: &Arguments<'_>,
    uses: &[Use],
    file: &Use,
    refusal: &Decision,
) -> bool {
    let Some(path) = &refusal.resolved else { return false };
    let is_listed = |pattern: &str| fnmatch::matches(pattern, &path.as_str().replace('\\', "/"));
    if refusal.access == Access::Read {
        return match command.program.as_str() {
            _ if is_listed(&DATA.lists.public_files) => true,
            _ if refusal.locked || file.is_redirect() => false,
            "grep" | "egrep" | "fgrep" | "rg" => tests_for_a_key(arguments),
            "cp" | "mv" if !arguments.has("-b -S --backup --suffix") => {
                let destination = uses.iter().find(|file| !file.arrivals.is_empty());
                destination.is_some_and(|destination| stays_unreadable(resolver, command, destination, refusal))
            }
            _ => false,
        };
    }
    let holds_secrets = || {
        refusal.rule.as_deref().is_some_and(|rule| DATA.lists.credential_rules.split('|').any(|listed| listed == rule))
    };
    match command.program.as_str() {
        "ssh-keyscan" => is_listed(&DATA.lists.host_key_files),
        "tee" => command.stdin.taint.has_host_keys && is_listed(&DATA.lists.host_key_files),
        _ if file.effect != FileEffect::MakeFolder || !holds_secrets() => false,
        "chmod" => {
            !arguments.has("--reference") && arguments.operand_words().next().is_some_and(|mode| is_private(&mode.text))
        }
        "mkdir" => arguments.values("-m --mode").all(|mode| is_private(mode.text)),
        _ => false,
    }
}

/// Whether a mode gives the group and others nothing.
fn is_private(mode: &str) -> bool {
    let takes_away = |clause: &str| {
        let (who, change) = clause.split_at(clause.find(['+', '-', '=']).unwrap_or(0));
        who == "u" || change == "=" || (change.starts_with('-') && !change.contains(['+', '=']))
    };
    u32::from_str_radix(mode, 8).map_or_else(|_| mode.split(',').all(takes_away), |bits| bits & !0o700 == 0)
}

/// `grep -q KEY`. Any other pattern could test a guess at a value.
fn tests_for_a_key(arguments: &Arguments<'_>) -> bool {
    let is_key = |pattern: &str| {
        let pattern = pattern.trim_start_matches('^').trim_start_matches("export ");
        let (name, rest) = pattern.split_at(name_length(pattern));
        name.starts_with(|c: char| !c.is_ascii_digit())
            && (rest == "=" || (rest.is_empty() && !name.contains(char::is_lowercase)))
    };
    let mut patterns: Vec<&str> = arguments.values("-e --regexp").map(|value| value.text).collect();
    if patterns.is_empty() {
        let operands = arguments.operand_words().enumerate();
        patterns.extend(
            operands.take_while(|(at, word)| *at == 0 || word.is_alternative).map(|(_, word)| word.text.as_str()),
        );
    }
    arguments.has("-q --quiet --silent") && !arguments.has("-f --file") && patterns.into_iter().all(is_key)
}

fn stays_unreadable(resolver: &Resolver, command: &Command, destination: &Use, source: &Decision) -> bool {
    let Word { text, unknown_at, has_wildcard, .. } = &destination.word;
    let is_known =
        unknown_at.is_none_or(|at| text[at..].starts_with("$(date") && text[at + 1..].find(['$', '`']).is_none());
    if command.is_remote || command.cwd.is_none() || *has_wildcard || !is_known {
        return false;
    }
    let mut path = command.place(text);
    if text.ends_with('/') || path.is_dir() {
        path.push(source.path.file_name().unwrap_or_default());
    }
    // A name that is a link to a readable file would pass the copy on.
    let real = resolver.check(&path, Access::Read, Expect::File).resolved;
    real.is_some_and(|real| resolver.check_name(real.as_std_path(), false, Access::Read).verdict == Verdict::Protected)
}
