"""The files that can be imported: JUnit reports, chat transcripts and our own exports."""

from stateplane_core.capture.files.detection import Export, read_file
from stateplane_core.capture.files.junit_run import record_junit
from stateplane_core.capture.files.junit_xml import JunitReport
from stateplane_core.capture.files.transcripts import Transcript

__all__ = ["Export", "JunitReport", "Transcript", "read_file", "record_junit"]
