def main():
    text = ""
    for i in range(120000):
        text += f"item{i % 1000} "
        if i % 10 == 9:
            text += "\n"
    ones = 0
    for character in text:
        if character == "1":
            ones += 1
    shouted = []
    for line in text.split("\n"):
        for word in line.strip().split(" "):
            if word.startswith("item9") or word.endswith("7"):
                shouted.append(word.upper() + ":" + word[4:])
    doubled = 0
    for i in range(1, 400000):
        if text[i] == text[i - 1]:
            doubled += 1
    print(len(text), ones, len(",".join(shouted)), doubled)
