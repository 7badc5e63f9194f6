def detector_findings(partition, findings, what_if):
    return findings
