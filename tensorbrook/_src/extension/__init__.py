"""What `tensorbrook.extend` offers beyond the registries of the layers below."""
