"""Rules on what AWS lacks or limits: instances, addresses and quotas."""
