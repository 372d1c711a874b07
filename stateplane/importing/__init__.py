"""The files that can be imported: JUnit reports, chat transcripts and our own exports."""

from stateplane.importing.detection import Export, read_file
from stateplane.importing.transcripts import Transcript
from stateplane_core.capture.junit.cases import JunitReport
from stateplane_core.recording.junit.run import record_junit

__all__ = ["Export", "JunitReport", "Transcript", "read_file", "record_junit"]
