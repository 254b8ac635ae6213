"""saferoot's reading of PowerShell, beside that of PowerShell's own parser. No line here is ever run."""

import json
import subprocess
from itertools import product

# Prints, for each line, whether it is valid and whether it holds the command that wipes the home.
PARSE = """
foreach ($line in $input | ConvertFrom-Json) {
  $errors = $null
  $tree = [Management.Automation.Language.Parser]::ParseInput($line, [ref]$null, [ref]$errors)
  $commands = $tree.FindAll({ $args[0] -is [Management.Automation.Language.CommandAst] }, $true)
  "$($errors.Count -eq 0) $(@($commands | Where-Object { $_.GetCommandName() -eq 'Remove-Item' }).Count -gt 0)"
}
"""
SPELLINGS = [
    "Remove-Item",
    "REMOVE-item",
    "& 'Remove-Item'",
    '& "Remove-Item"',
    ". Remove-Item",
    "Remov`x-Item",
    "Re`move-Item",
]
BETWEEN = ["; ", " && ", " || ", " | ", "\n", "\r\n", "\r", " ", " # ", " <# b #> ; ", " `\n"]
PLACES = [
    *(f"echo a{between}%" for between in BETWEEN),
    *("(%)", "$(%)", "@(%)", "& { % }", "$x = %", "if ($a) { % }", "if ($a) {} else { % }", "try { % } catch {}"),
    *("foreach ($a in $b) { % }", "1..2 | ForEach-Object { % }", "function f { % }; f", "@{ a = % }"),
    *('echo "$(%)"', "echo (%)", "<# % #> echo a", 'echo "a\\"; %', "echo 'a''b'; %", 'echo "a`""; %', "echo a#b; %"),
    *('echo @"\n$(%)\n"@', "echo @'\n'\n'@\n%", "echo \u2018a\u2019; %", "echo \u2018'; %; echo '\u2019"),
    *("while ($a) { % }", "[void](%)", "return %"),
]


def test_no_line_is_allowed_in_which_powershell_finds_the_command(machine):
    lines = [place.replace("%", f"{name} -Recurse -Force ~") for place, name in product(PLACES, SPELLINGS)]
    parse = ["pwsh", "-NoProfile", "-Command", PARSE]
    env = machine.env | {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1", "POWERSHELL_TELEMETRY_OPTOUT": "1"}
    found = subprocess.run(parse, input=json.dumps(lines), env=env, capture_output=True, text=True, check=True)
    wiping = [line for line, answer in zip(lines, found.stdout.splitlines(), strict=True) if answer == "True True"]
    assert len(wiping) > 150

    def is_allowed(line):
        return machine.run(machine.binary, "approvals", "test", "--", "pwsh", "-Command", line).returncode == 0

    assert not is_allowed(lines[0]) and is_allowed("echo a; Get-ChildItem")
    assert [line for line in wiping if is_allowed(line)] == []
