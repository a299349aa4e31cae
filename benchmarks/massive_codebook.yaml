# MASSIVE's labels are codes, so this names each in words. A language model wrote it, in one pass.
alarm query: Ask which alarms are set
alarm remove: Cancel an alarm
alarm set: Set an alarm
audio volume down: Turn the volume down
audio volume mute: Mute the sound
audio volume other: Change the volume to some level
audio volume up: Turn the volume up
calendar query: Ask what is on my calendar
calendar remove: Delete an event from my calendar
calendar set: Add an event or a reminder to my calendar
cooking recipe: Ask for a recipe or how to cook something
datetime convert: Convert between time zones
datetime query: Ask what time or date it is
email addcontact: Add an email address to my contacts
email query: Check for new emails
email querycontact: Ask for a contact's phone number or address
email sendemail: Send an email
general greet: Say hello
general joke: Tell a joke
general quirky: Chat with the assistant
iot cleaning: Start the robot vacuum cleaner
iot coffee: Make coffee
iot hue lightchange: Change the colour of the lights
iot hue lightdim: Dim the lights
iot hue lightoff: Turn the lights off
iot hue lighton: Turn the lights on
iot hue lightup: Make the lights brighter
iot wemo off: Turn off the smart plug
iot wemo on: Turn on the smart plug
lists createoradd: Create a list or add an item to it
lists query: Ask what is on my lists
lists remove: Remove an item from a list
music dislikeness: Say that I dislike a song
music likeness: Say that I like a song
music query: Ask which song is playing
music settings: Shuffle or repeat the music
news query: Ask for the latest news
play audiobook: Play an audiobook
play game: Play a game
play music: Play music
play podcasts: Play a podcast
play radio: Play a radio station
qa currency: Ask for an exchange rate
qa definition: Ask for the definition of a word
qa factoid: Ask for a fact about a person or a place
qa maths: Ask for the answer to a sum
qa stock: Ask for a stock price
recommendation events: Ask for events nearby
recommendation locations: Find shops or restaurants nearby
recommendation movies: Recommend a movie
social post: Post on social media or tweet a complaint
social query: Ask what is new on social media
takeaway order: Order takeaway food
takeaway query: Ask whether a restaurant delivers, or where my order is
transport query: Ask for directions or train times
transport taxi: Book a taxi
transport ticket: Book a train ticket
transport traffic: Ask about the traffic
weather query: Ask about the weather
