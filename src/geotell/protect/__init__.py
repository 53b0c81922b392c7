"""Makes checked copies that give away less."""
