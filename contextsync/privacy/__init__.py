"""What may come in, leave and be told: `Consent.may_import`, `verdict.may_leave` and `verdict.may_tell`."""
