"""Which addresses in an sshd log to ban, review or allow. It only ever prints."""
