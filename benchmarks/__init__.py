"""Times nodegap on a large account beside a plain boto3 read. Run `python -m benchmarks`."""
