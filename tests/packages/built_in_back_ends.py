"""The vendors' suites on their own back ends, for comparison. pytest runs this file only when it is named."""

import shutil

import pytest
from deepagents.backends import LocalShellBackend
from langchain_tests.integration_tests import SandboxIntegrationTests
from pydantic_ai.workspaces import LocalWorkspaceBackend
from pydantic_ai.workspaces.conformance import WorkspaceBackendSuite


@pytest.mark.filterwarnings("ignore:Class-scoped fixture")
class TestDeepAgents(SandboxIntegrationTests):
    @pytest.fixture(scope="class", autouse=True)
    def sandbox(self, class_world):
        type(self).sandbox_root_dir = str(class_world.project)
        return LocalShellBackend(class_world.project, virtual_mode=False, env=class_world.env)


class TestPydanticAi(WorkspaceBackendSuite):
    @pytest.fixture
    def backend(self, world):
        return LocalWorkspaceBackend(world.project)

    @pytest.fixture
    def attach_backend(self):
        return lambda ref: LocalWorkspaceBackend(ref.id)

    @pytest.fixture
    def destructive_backend(self, world):
        return lambda: LocalWorkspaceBackend(world.project)

    @pytest.fixture
    def destroy_environment(self, world):
        async def destroy(backend):
            shutil.rmtree(world.project)

        return destroy
