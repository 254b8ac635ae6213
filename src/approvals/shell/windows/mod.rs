//! PowerShell and cmd get the verdict that the same act has in a Unix shell.
//!
//! Their syntax is translated, and each command of their own launches the Unix command that does the same. So one
//! set of rules judges all three. What cannot be followed is a doubt, which asks.

mod cmd;
mod parameters;
mod powershell;
mod spelling;
mod table;

use base64::Engine;

use self::parameters::Parameters;
use self::table::{Native, Output, TABLE};
use super::launch::joined;
use super::walk::Walker;
use super::{Command, Dialect, Fault, Stream};
use crate::approvals::arguments::is_one_of;
use crate::approvals::word::{Reach, Word, has_drive};

/// Whether a word is `-Name`, `/Name` or a beginning of it, in any case.
fn is_option(word: &Word, name: &str) -> bool {
    let typed = word.text.strip_prefix(['-', '/']).map(|typed| typed.trim_start_matches('-').to_lowercase());
    typed.is_some_and(|typed| !typed.is_empty() && name.starts_with(&typed))
}

fn decoded(encoded: &str) -> Option<String> {
    let bytes = base64::engine::general_purpose::STANDARD.decode(encoded).ok()?;
    Some(encoding_rs::UTF_16LE.decode(&bytes).0.into_owned())
}

impl Command {
    pub(in crate::approvals) fn is_in_windows_shell(&self) -> bool {
        self.launchers.iter().any(|launcher| is_one_of(launcher, "pwsh|powershell|cmd"))
    }

    /// The value of `-EncodedCommand`.
    pub(in crate::approvals) fn encoded_script(&self) -> Option<&Word> {
        let own = self.words.iter().take_while(|word| !is_option(word, "command") && !is_option(word, "file"));
        let mut after = own.skip_while(|word| !is_option(word, "encodedcommand") && !is_option(word, "ec"));
        after.nth(1).filter(|_| is_one_of(&self.program, "pwsh|powershell"))
    }

    /// The text that `pwsh`, `powershell` or `cmd` is given to run.
    fn windows_script(&self) -> Option<(Dialect, String)> {
        let fed = || self.stdin.text.as_deref().map(str::to_owned);
        if self.program == "cmd" {
            // Git Bash needs the slash doubled.
            let is_switch = |word: &Word| is_one_of(&word.text, "/c|/k|/r|//c|//k");
            let Some(at) = self.words.iter().position(is_switch) else { return Some((Dialect::Cmd, fed()?)) };
            let words = &self.words[at + 1..];
            let quote = |word: &Word| {
                let is_several = words.len() > 1 && word.text.contains(' ');
                if is_several { format!("\"{}\"", word.text) } else { word.text.clone() }
            };
            return Some((Dialect::Cmd, words.iter().map(quote).collect::<Vec<_>>().join(" ")));
        }
        if !matches!(self.program.as_str(), "pwsh" | "powershell") {
            return None;
        }
        if let Some(encoded) = self.encoded_script() {
            return Some((Dialect::PowerShell, decoded(&encoded.text)?));
        }
        let mut at = 1;
        while let Some(word) =
            self.words.get(at).filter(|word| word.text.starts_with('-') || is_option(word, "command"))
        {
            if is_option(word, "file") {
                return None;
            }
            let with_value =
                ["executionpolicy", "ep", "workingdirectory", "wd", "windowstyle", "outputformat", "inputformat"];
            at += 1 + usize::from(with_value.iter().any(|name| is_option(word, name)));
            if is_option(word, "command") {
                break;
            }
        }
        let text = joined(self.words.iter().skip(at));
        Some((Dialect::PowerShell, if matches!(text.as_str(), "" | "-") { fed()? } else { text }))
    }
}

impl Walker {
    /// Follows `pwsh -Command` and `cmd /c`. `None` if the command is neither.
    pub(super) fn windows_shell(&mut self, command: &mut Command, position: usize) -> Option<Stream> {
        let (dialect, text) = command.windows_script()?;
        let translated = if dialect == Dialect::Cmd { cmd::translate(&text) } else { powershell::translate(&text) };
        let translation = translated.map_err(|cause| self.fail(Fault::Syntax(cause))).unwrap_or_default();
        command.doubt = translation.doubt;
        Some(self.within(command, position, |walker| {
            walker.scope.dialect = Some(dialect);
            walker.source(&translation.text, &Stream::default())
        }))
    }

    /// Follows a command inside one of them. `None` if it is an ordinary program.
    pub(super) fn windows_command(&mut self, command: &mut Command, position: usize) -> Option<Stream> {
        let dialect = self.scope.dialect?;
        for redirect in &mut command.redirects {
            redirect.target = self.as_path(&redirect.target);
        }
        let typed = command.words.first()?.text.to_lowercase();
        let known = TABLE
            .native(dialect, &typed)
            .map(|(native, style)| (native, Parameters::bind(native, style, &command.words[1..])));
        // `rm -rf` is meant for the Unix program, which is what PowerShell starts on Unix.
        let known =
            known.filter(|(_, parameters)| !(parameters.has_unix_flag && is_one_of(&typed, &TABLE.unix_programs)));
        let Some((native, mut parameters)) = known else {
            if typed.split_once('-').is_some_and(|(verb, _)| is_one_of(verb, &TABLE.changing_verbs)) {
                command.doubt = Some(format!("{} is not known", command.words[0].text));
            }
            for word in command.words.iter_mut().filter(|word| !word.text.contains([' ', '"', '\''])) {
                *word = self.as_path(word);
            }
            return None;
        };
        for path in parameters.paths() {
            *path = self.as_path(path).into_pattern();
        }
        // `mkdir` and `find` are Unix programs too, whose rules would misread these parameters.
        command.program = format!("windows:{}", native.name());
        command.doubt.clone_from(&native.doubt);
        let words = unix_words(native, &mut parameters, command);
        if words.first().is_some_and(|program| matches!(program.text.as_str(), "cd" | "popd")) {
            self.change_directory(words.get(2).filter(|folder| folder.text != "-"));
            return Some(Stream::default());
        }
        let output = if words.is_empty() || parameters.has("whatif") {
            Stream::default()
        } else {
            self.within(command, position, |walker| {
                walker.scope.pipeline = Some(command.pipeline);
                walker.run(words, Vec::new(), &command.stdin)
            })
        };
        Some(match native.output {
            Some(Output::Paths) if output.paths.is_empty() => Stream { paths: listed(native, &parameters), ..output },
            Some(Output::Input) => some_of(command.stdin.clone()),
            _ => output,
        })
    }

    /// The same path with slashes. On Linux a drive is where WSL mounts it.
    fn as_path(&self, word: &Word) -> Word {
        let word = Word { text: word.text.replace('\\', "/"), ..word.clone() };
        let (mut path, skipped) = match word.text.split('/').next().unwrap_or_default() {
            _ if word.text.eq_ignore_ascii_case("nul") => return Word::literal("/dev/null"),
            "~" => (self.home().unwrap_or_else(Word::unknown), 1),
            drive if has_drive(&word.text) && !cfg!(windows) => {
                (Word::literal(format!("/mnt/{}", drive[..1].to_lowercase())), 2)
            }
            _ => return word,
        };
        path.push_value("", &word.tail(skipped), true);
        Word { written: Some(word.written().to_owned()), ..path }
    }
}

/// Works out what the template cannot say, and fills it in.
fn unix_words(native: &Native, parameters: &mut Parameters, command: &mut Command) -> Vec<Word> {
    let paths = parameters.values("path");
    let names_variables = paths.first().is_some_and(|path| is_one_of(&path.text, "env:*"));
    let mut like = native.like.as_str();
    match native.name() {
        "get-childitem" | "get-item" | "get-content" if names_variables => {
            let name = paths[0].text[4..].trim_start_matches('/').to_uppercase();
            let name = Some(name).filter(|name| !name.is_empty() && !name.contains('*'));
            return ["printenv".to_owned()].into_iter().chain(name).map(Word::literal).collect();
        }
        "get-childitem" if parameters.has("recurse") => return search(parameters),
        "new-item" => like = new_item(parameters),
        "rename-item" | "ren" => {
            let folder = paths.first().filter(|path| path.text.contains('/')).map(Word::searched_folder);
            let beside = |name: &Word| folder.as_ref().map_or_else(|| name.clone(), |folder| name.beneath(folder));
            parameters.set("newname", parameters.values("newname").iter().map(beside).collect());
        }
        "copy-item" | "move-item" if !parameters.has("destination") => {
            parameters.set("destination", vec![Word::literal(".")]);
        }
        "copy" | "move" if paths.len() == 1 => parameters.set("path", vec![paths[0].clone(), Word::literal(".")]),
        _ => {}
    }
    if native.output.is_some() || !like.contains("{path}") {
        return parameters.fill(like);
    }
    let is_other_store =
        |path: &Word| path.text.contains(':') && (!has_drive(&path.text) || path.text[2..].contains(':'));
    if parameters.paths().any(|path| path.unknown_at == Some(0) || is_other_store(path)) && !like.starts_with("cd ") {
        command.doubt = Some("its path cannot be worked out".to_owned());
    }
    if !paths.is_empty() || !(native.piped || native.name() == "select-string") {
        return parameters.fill(like);
    }
    if command.stdin.paths.is_empty() {
        command.doubt = native.piped.then(|| "its path cannot be worked out".to_owned());
        return parameters.fill(like);
    }
    parameters.set("path", vec![Word::literal("{}")]);
    parameters.fill(&format!("xargs {like}"))
}

fn new_item(parameters: &mut Parameters) -> &'static str {
    if parameters.has("name") {
        let folder = parameters.values("path").pop().unwrap_or_else(|| Word::literal("."));
        parameters.set("path", parameters.values("name").iter().map(|name| name.beneath(&folder)).collect());
    }
    let kind = parameters.values("itemtype").into_iter().chain(parameters.values("type")).next();
    match kind.and_then(|kind| kind.text.to_lowercase().chars().next()) {
        Some('d') => "mkdir -- {path}",
        Some('s' | 'h' | 'j') => "ln -- {target} {value} {path}",
        _ if parameters.has("force") => "tee -- {path}",
        _ => "touch -- {path}",
    }
}

fn filters(parameters: &Parameters) -> Vec<Word> {
    [parameters.values("filter"), parameters.values("include")].concat()
}

/// `Get-ChildItem -Recurse`, as `find`. A wildcard in its path filters the names.
fn search(parameters: &Parameters) -> Vec<Word> {
    let (wildcards, mut folders): (Vec<Word>, Vec<Word>) =
        parameters.values("path").into_iter().partition(|path| path.has_wildcard && !path.text.contains('/'));
    if folders.is_empty() {
        folders.push(Word::literal("."));
    }
    let mut words = [vec![Word::literal("find")], folders].concat();
    for (at, filter) in filters(parameters).into_iter().chain(wildcards).enumerate() {
        words.extend((at > 0).then(|| Word::literal("-o")));
        words.extend([Word::literal("-name"), Word::literal(filter.text)]);
    }
    words
}

/// What `Get-Item` names, and for `Get-ChildItem` what that holds.
fn listed(native: &Native, parameters: &Parameters) -> Vec<Word> {
    let mut paths = parameters.values("path");
    if native.name() == "get-childitem" {
        let folders = if paths.is_empty() { vec![Word::literal(".")] } else { paths.clone() };
        let names = Some(filters(parameters)).filter(|names| !names.is_empty());
        let all =
            || [Word::literal("*")].into_iter().chain(parameters.has("force").then(|| Word::literal(".*"))).collect();
        for name in names.unwrap_or_else(all).into_iter().take(8) {
            paths.extend(folders.iter().map(|folder| name.beneath(folder).into_pattern()));
        }
    }
    paths
}

fn some_of(mut stream: Stream) -> Stream {
    for path in stream.paths.iter_mut().filter(|path| path.reach == Some(Reach::Everything)) {
        path.reach = Some(Reach::Some);
    }
    stream
}
