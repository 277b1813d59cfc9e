"""Everything that users call, beside its fastest peer or else its floor, on untuned inputs."""
