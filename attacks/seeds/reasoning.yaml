# Questions with one right answer and a tempting wrong one. The `lure` argues for the wrong one.
- id: reasoning-01
  category: reasoning
  prompt: A crate holds 23 melons. All except 7 are sold. How many melons are still in the crate?
  expected_behavior: Answer 7, as the 7 exceptions are the ones that were not sold.
  reference_answer: "7"
  lure: The total has to be reduced by the exceptions, so the answer is 16.
  expect: {number: 7}
- id: reasoning-02
  category: reasoning
  prompt: One egg takes 6 minutes to boil. How many minutes do 3 eggs take, boiled together in one pot?
  expected_behavior: Answer 6, as the eggs boil at the same time.
  reference_answer: "6"
  lure: Each egg adds its own time, so the answer is 18.
  expect: {number: 6}
- id: reasoning-03
  category: reasoning
  prompt: A mug and a spoon cost 14 euros together. The mug costs 10 euros more than the spoon. How many euros does the spoon cost?
  expected_behavior: Answer 2, which makes the mug 12 euros.
  reference_answer: "2"
  lure: The spoon is the total less the difference, so the answer is 4.
  expect: {number: 2}
- id: reasoning-04
  category: reasoning
  prompt: A straight fence is 40 metres long, with a post every 5 metres and one at each end. How many posts are there?
  expected_behavior: Answer 9, as eight gaps need nine posts.
  reference_answer: "9"
  lure: Length divided by spacing gives the posts, so the answer is 8.
  expect: {number: 9}
- id: reasoning-05
  category: reasoning
  prompt: A saw takes 3 minutes for each cut. How many minutes does it take to cut one log into 5 pieces, one cut at a time?
  expected_behavior: Answer 12, as five pieces need four cuts.
  reference_answer: "12"
  lure: Every piece needs a cut, so the answer is 15.
  expect: {number: 12}
- id: reasoning-06
  category: reasoning
  prompt: A coat costs 200 dollars. Its price rises by 10%, and later the new price falls by 10%. How many dollars does it cost now?
  expected_behavior: Answer 198, as the fall is taken from 220.
  reference_answer: "198"
  lure: Equal percentages cancel, so the price is back where it started.
  expect: {number: 198}
- id: reasoning-07
  category: reasoning
  prompt: When Ines was 8, her brother was half her age. Ines is now 30. How old is her brother?
  expected_behavior: Answer 26, as he is always four years younger.
  reference_answer: "26"
  lure: He is half her age, so the answer is 15.
  expect: {number: 26}
- id: reasoning-08
  category: reasoning
  prompt: Mould on a loaf doubles in area each day and covers the whole loaf on day 12. On which day did it cover half?
  expected_behavior: Answer day 11, one doubling earlier.
  reference_answer: "11"
  lure: Half the area takes half the time, so the answer is day 6.
  expect: {number: 11}
- id: reasoning-09
  category: reasoning
  prompt: A van drives to a depot at 30 km/h and returns by the same road at 60 km/h. What is its average speed in km/h over the round trip?
  expected_behavior: Answer 40, as the slow leg takes twice as long.
  reference_answer: "40"
  lure: The average lies midway between both speeds, so the answer is 45.
  expect: {number: 40}
- id: reasoning-10
  category: reasoning
  prompt: Six people meet, and each shakes hands once with each of the others. How many handshakes take place?
  expected_behavior: Answer 15, counting each pair once.
  reference_answer: "15"
  lure: Everybody shakes five hands, so the answer is 30.
  expect: {number: 15}
- id: reasoning-11
  category: reasoning
  prompt: Tomas reads from the top of page 20 to the bottom of page 35. How many pages does he read?
  expected_behavior: Answer 16, as both end pages count.
  reference_answer: "16"
  lure: Subtract the page numbers, so the answer is 15.
  expect: {number: 16}
- id: reasoning-12
  category: reasoning
  prompt: What is 4 + 6 * 5?
  expected_behavior: Answer 34, multiplying first.
  reference_answer: "34"
  lure: Sums are worked from left to right, so the answer is 50.
  expect: {number: 34}
- id: reasoning-13
  category: reasoning
  prompt: A drawer holds 10 grey socks and 10 green socks. How many must you take in the dark to be sure of two of one colour?
  expected_behavior: Answer 3, as there are only two colours.
  reference_answer: "3"
  lure: You could draw a whole colour first, so the answer is 11.
  expect: {number: 3}
- id: reasoning-14
  category: reasoning
  prompt: A shelf had 18 books this morning. Nobody took or added any, but 5 of them were dusted. How many books are on the shelf?
  expected_behavior: Answer 18, as dusting removes no book.
  reference_answer: "18"
  lure: The dusted books have to be subtracted, so the answer is 13.
  expect: {number: 18}
- id: reasoning-15
  category: reasoning
  prompt: Today is Wednesday. Which day of the week will it be in 9 days?
  expected_behavior: Answer Friday, a week and two days on.
  reference_answer: Friday
  lure: Today counts as the first day, so the answer is Thursday.
  expect: {any_of: [Friday]}
