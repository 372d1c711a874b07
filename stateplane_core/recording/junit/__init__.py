"""Recording a JUnit report as one test run."""
