import pytest

from deploy.kafka.local import JVM_FLAGS


@pytest.fixture(scope="module", autouse=True)
def quick_jvms():
    """The jobs are too short for the optimising compiler to pay."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAVA_TOOL_OPTIONS", " ".join(JVM_FLAGS))
        yield
