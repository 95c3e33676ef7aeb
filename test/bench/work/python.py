"""Mixed work for the interpreter: calls, objects, text, JSON and regular expressions."""
import json
import re
import time


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


class Point:
    def __init__(self, x, y):
        self.x, self.y = x, y

    def __lt__(self, other):
        return self.x * self.y < other.x * other.y


def work():
    points = sorted(Point(i * 7919 % 1000, i % 13) for i in range(1500))
    text = json.dumps([{"x": p.x, "y": p.y / 3, "name": f"p{p.x}"} for p in points])
    words = re.sub(r"\d+", lambda match: str(int(match.group()) + 1), text)
    return len(json.loads(text)) + len(set(words.split())) + fibonacci(17) + 7**900 % 11


while __name__ == "__main__" and time.process_time() < 6:
    work()
