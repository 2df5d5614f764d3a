"""What tests share: a scripted upstream, real servers, and the command as a process."""
