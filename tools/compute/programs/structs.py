class Vector:
    def __init__(self, x, y):
        self.x = x
        self.y = y


class Particle:
    def __init__(self, place, speed):
        self.place = place
        self.speed = speed
        self.bounces = 0

    def advance(self, time):
        self.place = Vector(self.place.x + self.speed.x * time, self.place.y + self.speed.y * time)
        if self.place.x < 0.0 or self.place.x > 100.0:
            self.speed.x = -self.speed.x
            self.bounces += 1


class Tree:
    def __init__(self, key):
        self.key = key
        self.left = None
        self.right = None


def insert(tree, key):
    if tree is None:
        return Tree(key)
    if key < tree.key:
        tree.left = insert(tree.left, key)
    else:
        tree.right = insert(tree.right, key)
    return tree


def height(tree):
    if tree is None:
        return 0
    return 1 + max(height(tree.left), height(tree.right))


def main():
    particles = [Particle(Vector(float(i), 0.0), Vector(float(i % 7), 1.5)) for i in range(100)]
    for _ in range(2500):
        for particle in particles:
            particle.advance(0.25)
    bounces = sum(particle.bounces for particle in particles)
    tree = Tree(50000)
    for i in range(30000):
        insert(tree, i * 7919 % 100003)
    print(bounces, height(tree))
