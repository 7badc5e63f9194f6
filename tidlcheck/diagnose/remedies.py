def with_remedies(partition, findings):
    return findings
