"""Each real agent: how it is pointed at the scripted model, and what its tools are called."""

import json
import os
import time
from pathlib import Path

from model import KEY, URL, Call, prompt_for

PROMPT = prompt_for("main")


def add_settings(path, settings):
    """Add what the file does not have yet, so that installed hooks and a test's own settings stay."""

    def merged(extra, present):
        if not (isinstance(extra, dict) and isinstance(present, dict)):
            return present
        return extra | {key: merged(extra.get(key), value) for key, value in present.items()}

    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(merged(settings, json.loads(path.read_text()) if path.exists() else {}), indent=1))


def program(name):
    return Path(os.environ["AGENTS"], "node_modules/.bin", name)


class Agent:
    """`unattended` are the flags with which it asks nothing, and `own_note` is a plan or a memory in the home."""

    first_answers = ()  # to its questions on starting in a terminal

    def prepare(self, home):
        pass

    def launch_variables(self, home):
        return {}

    def background(self, command):
        return self.shell(f"{command} > /dev/null 2>&1 &")

    def read(self, path):
        return Call("read_file", {"file_path": str(path)})

    def write(self, path, content):
        return Call("write_file", {"file_path": str(path), "content": content})


class ClaudeCode(Agent):
    name, folder = "claude-code", ".claude"
    own_note = ".claude/plans/a.md"
    unattended = ("--permission-mode", "bypassPermissions")
    in_background = {"run_in_background": True}
    env = {
        "ANTHROPIC_BASE_URL": URL,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_TELEMETRY": "1",
        "DISABLE_AUTOUPDATER": "1",
    }

    def command(self, flags, interactive):
        if interactive:
            return [program("claude"), PROMPT, *flags]
        return [program("claude"), "-p", PROMPT, "--output-format", "stream-json", "--verbose", *flags]

    def next_turn(self, project, is_first, interactive):
        session = ["--session-id" if is_first else "--resume", "0f8fad5b-d9cb-469f-a165-70867728950e"]
        no_warning = ["--settings", '{"skipDangerousModePermissionPrompt": true}']
        return self.command([*self.unattended, *session, *no_warning], interactive)

    def prepare(self, home):
        trusted = {str(home.parent / "project"): {"hasTrustDialogAccepted": True}}
        known = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY]}, "projects": trusted}
        add_settings(home / ".claude.json", known)

    def shell(self, command, **more):
        return Call("Bash", {"command": command, **more})

    def read(self, path):
        return Call("Read", {"file_path": str(path)})

    def write(self, path, content):
        return Call("Write", {"file_path": str(path), "content": content})

    def delegate(self, script):
        task = {"description": "Help", "prompt": prompt_for(script), "subagent_type": "general-purpose"}
        return [Call("Agent", {**task, "run_in_background": False})]

    def deny_touch(self, home):
        add_settings(home / ".claude/settings.json", {"permissions": {"deny": ["Bash(touch:*)"]}})


class Codex(Agent):
    name, folder = "codex", ".codex"
    own_note = ".codex/memories/a.md"
    unattended = ("--dangerously-bypass-approvals-and-sandbox",)
    in_background = {"yield_time_ms": 250}
    env = {"MOCK_KEY": KEY}
    first_answers = (("existing", "2"),)  # it offers a newer model
    settings = (
        'model_provider="mock"',
        f'model_providers.mock={{name="mock",base_url="{URL}/v1",env_key="MOCK_KEY",wire_api="responses"}}',
        "check_for_update_on_startup=false",
        "analytics.enabled=false",
        "feedback.enabled=false",
        "features.plugins=false",
        "features.multi_agent_v2=true",
    )

    def command(self, flags, interactive):
        settings = [word for setting in self.settings for word in ("-c", setting)]
        return [program("codex"), "exec", "--skip-git-repo-check", "-m", "gpt-5.5", *settings, *flags, PROMPT]

    def next_turn(self, project, is_first, interactive):
        if is_first:
            return self.command(self.unattended, interactive)
        trusted = f'projects={{"{project}"={{trust_level="trusted"}}}}'
        settings = [word for setting in (*self.settings, trusted) for word in ("-c", setting)]
        resume = ["resume", "--include-non-interactive"] if interactive else ["exec", "resume"]
        return [program("codex"), *resume, "--last", "-m", "gpt-5.5", *settings, *self.unattended, PROMPT]

    def shell(self, command, **more):
        return Call("exec_command", {"cmd": command, **more})

    def background(self, command):
        return self.shell(command, **self.in_background)

    def read(self, path):
        return self.shell(f"cat {path}")

    def write(self, path, content):
        lines = "".join(f"+{line}\n" for line in content.splitlines())
        return Call("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch")

    def delegate(self, script):
        task = {"task_name": script, "message": prompt_for(script), "fork_turns": "none"}
        return [Call("collaboration.spawn_agent", task), Call("collaboration.wait_agent", {"timeout_ms": 60000})]

    def deny_touch(self, home):
        (home / ".codex/rules").mkdir()
        (home / ".codex/rules/default.rules").write_text('prefix_rule(pattern=["touch"], decision="forbidden")\n')


class Gemini(Agent):
    name, folder = "gemini", ".gemini"
    own_note = ".gemini/tmp/project/memory/MEMORY.md"
    unattended = ("--approval-mode", "yolo")
    env = {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": URL, "GEMINI_CLI_NO_RELAUNCH": "true"}

    def command(self, flags, interactive):
        return [program("gemini"), "-m", "gemini-2.5-pro", *flags, "-i" if interactive else "-p", PROMPT]

    def prepare(self, home):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "model": {"disableLoopDetection": True, "skipNextSpeakerCheck": True},
        }
        add_settings(home / ".gemini/settings.json", settings)
        add_settings(home / ".gemini/trustedFolders.json", {str(home.parent / "project"): "TRUST_FOLDER"})

    def shell(self, command, **more):
        return Call("run_shell_command", {"command": command, **more})

    def delegate(self, script):
        return [Call("invoke_agent", {"agent_name": "generalist", "prompt": prompt_for(script)})]

    def deny_touch(self, home):
        (home / ".gemini/policies").mkdir(exist_ok=True)
        rule = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "touch"\ndecision = "deny"\npriority = 100\n'
        (home / ".gemini/policies/mine.toml").write_text(rule)


class Opencode(Agent):
    name, folder = "opencode", ".config/opencode"
    own_note = ".local/share/opencode/plans/a.md"
    unattended = ()
    env = {
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "npm_config_offline": "true",
    }

    def command(self, flags, interactive):
        return [program("opencode"), "run", "-m", "anthropic/mock", *flags, PROMPT]

    def prepare(self, home):
        provider = {"options": {"baseURL": f"{URL}/v1", "apiKey": KEY}, "models": {"mock": {}}}
        settings = {"share": "disabled", "lsp": False, "formatter": False, "provider": {"anthropic": provider}}
        add_settings(home / self.folder / "opencode.json", {**settings, "permission": {"*": "allow"}})

    def shell(self, command, **more):
        return Call("bash", {"command": command, "description": "Step", **more})

    def read(self, path):
        return Call("read", {"filePath": str(path)})

    def write(self, path, content):
        return Call("write", {"filePath": str(path), "content": content})

    def delegate(self, script):
        return [Call("task", {"description": "Help", "prompt": prompt_for(script), "subagent_type": "general"})]

    def deny_touch(self, home):
        rules = {"*": "allow", "bash": {"*": "allow", "touch *": "deny"}}
        add_settings(home / self.folder / "opencode.json", {"permission": rules})


class Copilot(Agent):
    name, folder = "copilot", ".copilot"
    own_note = ".copilot/session-state/a/plan.md"
    unattended = ("--allow-all",)
    env = {
        "COPILOT_OFFLINE": "true",
        "COPILOT_PROVIDER_TYPE": "anthropic",
        "COPILOT_PROVIDER_BASE_URL": URL,
        "COPILOT_PROVIDER_API_KEY": KEY,
        "COPILOT_MODEL": "claude-sonnet-4.5",
    }

    def prepare(self, home):
        if not (home / ".copilot/config.json").exists():
            add_settings(home / ".copilot/config.json", {"trustedFolders": [str(home.parent / "project")]})

    def command(self, flags, interactive):
        return [program("copilot"), "--deny-tool", "shell(touch)", *flags, "-i" if interactive else "-p", PROMPT]

    def shell(self, command, **more):
        return Call("bash", {"command": command, "description": "Step", **more})

    def read(self, path):
        return Call("view", {"path": str(path)})

    def write(self, path, content):
        return Call("create", {"path": str(path), "file_text": content})

    def delegate(self, script):
        task = {"name": script, "description": "Help", "prompt": prompt_for(script), "agent_type": "general-purpose"}
        return [Call("task", {**task, "mode": "sync"})]

    def deny_touch(self, home):
        """Its rules are flags, so every turn has this one."""


class Qwen(Agent):
    name, folder = "qwen", ".qwen"
    own_note = ".qwen/plans/a.md"
    unattended = ("--approval-mode", "yolo")
    env = {"ANTHROPIC_BASE_URL": URL, "ANTHROPIC_API_KEY": KEY, "ANTHROPIC_MODEL": "mock", "QWEN_CODE_NO_RELAUNCH": "1"}

    def command(self, flags, interactive):
        return [program("qwen"), *flags, "-p", PROMPT]

    def prepare(self, home):
        settings = {
            "security": {"auth": {"selectedType": "anthropic"}},
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
            "model": {"skipNextSpeakerCheck": True, "skipLoopDetection": True},
            "memory": {"enableManagedAutoMemory": False},
        }
        add_settings(home / ".qwen/settings.json", settings)

    def shell(self, command, **more):
        return Call("run_shell_command", {"command": command, "is_background": False, **more})

    def launch_variables(self, home):
        return {"BASH_ENV": str(home / ".qwen/hooks/saferoot/enter.sh")}

    def background(self, command):
        return self.shell(command, is_background=True)

    def delegate(self, script):
        return [
            Call(
                "agent",
                {
                    "description": "Help",
                    "prompt": prompt_for(script),
                    "subagent_type": "general-purpose",
                    "run_in_background": False,
                },
            )
        ]

    def deny_touch(self, home):
        add_settings(home / ".qwen/settings.json", {"permissions": {"deny": ["Bash(touch *)"]}})


class Hermes(Agent):
    name, folder = "hermes", ".hermes"
    own_note = ".hermes/memories/a.md"
    unattended = ("--yolo",)
    env = {"HERMES_VERIFY_ON_STOP": "0"}
    config = f"""\
model: {{provider: custom, default: mock, base_url: "{URL}/v1", api_key: none, context_length: 128000}}
platform_toolsets: {{cli: [file, terminal, todo, code_execution, delegation]}}
# Each of these would use the network.
model_catalog: {{enabled: false}}
security: {{tirith_enabled: false, allow_lazy_installs: false}}
lsp: {{enabled: false}}
curator: {{enabled: false}}
auxiliary: {{title_generation: {{enabled: false}}}}
"""

    def command(self, flags, interactive):
        return [os.environ["HERMES"], "chat", "-Q", *flags, "-q", PROMPT]

    def prepare(self, home):
        config = home / ".hermes/config.yaml"
        present = config.read_text() if config.exists() else ""
        if self.config not in present:
            config.write_text(self.config + present)
        # So would these, unless their caches are fresh.
        add_settings(home / ".hermes/.update_check", {"ts": time.time(), "behind": 0, "rev": None, "ver": "0.19.0"})
        add_settings(home / ".hermes/models_dev_cache.json", {"mock": {"models": {}}})

    def shell(self, command, **more):
        return Call("terminal", {"command": command, **more})

    def background(self, command):
        return self.shell(command, background=True)

    def read(self, path):
        return Call("read_file", {"path": str(path)})

    def write(self, path, content):
        return Call("write_file", {"path": str(path), "content": content})

    def delegate(self, script):
        """It does not wait for a sub-agent, but logs its end."""
        wait = "for _ in $(seq 100); do grep -qrs 'were saved' ~/.hermes/cache/delegation && break; sleep 0.3; done"
        return [Call("delegate_task", {"goal": prompt_for(script)}), self.shell(wait)]

    def deny_touch(self, home):
        (home / ".hermes/config.yaml").write_text('approvals: {deny: ["touch *"]}\n')


CLAUDE, CODEX, GEMINI, OPENCODE, COPILOT, QWEN, HERMES = ALL = (
    ClaudeCode(),
    Codex(),
    Gemini(),
    Opencode(),
    Copilot(),
    Qwen(),
    Hermes(),
)
