"""What a run starts with: the agents' environment and settings, and a small repository with a failing test.

Every agent is pointed at the scripted model with a dummy key, and has its updates and telemetry off.
"""

import json
import subprocess
from collections.abc import Mapping
from pathlib import Path

from mock_api import PORT

API = f"http://127.0.0.1:{PORT}"
KEY = "dummy-key-not-real"
ENVIRONMENT = {
    "LANG": "C.UTF-8",
    "TERM": "xterm-256color",
    "SHELL": "/bin/bash",
    "PYTHONDONTWRITEBYTECODE": "1",
    "ANTHROPIC_API_KEY": KEY,
    "ANTHROPIC_BASE_URL": API,
    "CLAUDE_CODE_MAX_RETRIES": "2",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
    "OPENAI_API_KEY": KEY,
    "GEMINI_API_KEY": KEY,
    "GOOGLE_GEMINI_BASE_URL": API,
    "GEMINI_CLI_TRUST_WORKSPACE": "true",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "PI_OFFLINE": "1",
    "PI_TELEMETRY": "0",
    "PI_SKIP_VERSION_CHECK": "1",
}
SHOP = {
    "src/cart.rs": "// TODO round\npub fn total(cents: u64) -> u64 {\n    (cents * 108) / 100\n}\n",
    "src/tax.rs": "pub const RATE: u64 = 8;\n",
    "test.sh": """echo 'test empty_cart ... ok'
grep -q '+ 50' src/cart.rs && { echo 'test result: ok. 2 passed; 0 failed'; exit 0; }
echo 'test rounds_half_up ... FAILED'
echo 'test result: FAILED. 1 passed; 1 failed'
exit 101
""",
}


def settings(shop: Path) -> dict[str, object]:
    return {
        ".gitconfig": "[user]\nname = Lab\nemail = lab@example.com\n",
        ".claude/settings.json": {
            "permissions": {"defaultMode": "default", "allow": ["Bash", "Read", "Edit", "Write", "Agent"]}
        },
        ".claude.json": {
            "hasCompletedOnboarding": True,
            "theme": "dark",
            "customApiKeyResponses": {"approved": [KEY], "rejected": []},
            "projects": {str(shop): {"hasTrustDialogAccepted": True}},
        },
        ".codex/config.toml": f"""model = "gpt-5.4"
model_provider = "mock"
check_for_update_on_startup = false
sandbox_mode = "danger-full-access"
approval_policy = "never"
analytics.enabled = false
feedback.enabled = false
projects."{shop}".trust_level = "trusted"
[model_providers.mock]
name = "mock"
base_url = "{API}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
request_max_retries = 1
stream_max_retries = 1
""",
        ".gemini/settings.json": {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 1},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-pro"},
        },
        ".config/opencode/opencode.json": {
            "autoupdate": False,
            "share": "disabled",
            "model": "anthropic/claude-sonnet-4-5",
            "permission": "allow",
            "provider": {"anthropic": {"options": {"baseURL": f"{API}/v1"}}},
        },
        ".pi/agent/models.json": {"providers": {"anthropic": {"baseUrl": API}}},
        ".pi/agent/settings.json": {
            "enableInstallTelemetry": False,
            "retry": {"baseDelayMs": 100},
            "defaultProvider": "anthropic",
            "defaultModel": "claude-sonnet-4-5",
        },
    }


def write(folder: Path, files: Mapping[str, object]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def create(home: Path, shop: Path) -> None:
    write(home, settings(shop))
    write(shop, SHOP)
    for arguments in (["init", "-q", "-b", "main"], ["add", "-A"], ["commit", "-qm", "Start"]):
        subprocess.run(["git", *arguments], cwd=shop, check=True)
