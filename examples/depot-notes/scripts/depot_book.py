#!/usr/bin/env python3
"""depot_book.py DIR FILE [--commit]: book date,ref,sku,bin,qty (ISO dates, units).
Always rehearses on a copy first. Prints the new ledger entries as CSV."""
import csv,subprocess,shutil,sys,tempfile
from collections import Counter as C
D,F=sys.argv[1:3]
def dep(d,*a): return subprocess.check_output(['./depot',*a],cwd=d,text=True)
def rows(d,*a): return list(csv.reader(dep(d,*a).splitlines()))[1:]
pack={r[0]:int(r[2]) for r in rows(D,'items')}
def log(d): return C(map(tuple,rows(d,'log',*[x for s in pack for x in ('--sku',s)])))
src=[[r[k] for k in ('date','ref','sku','bin','qty')] for r in csv.DictReader(open(F))]
def book(d,t):
    start=cur=log(d)
    old={r[2] for r in start}&{r[1] for r in src}
    assert not old,f'refs already booked: {old}'
    # imports first, since import drops repeats
    for dt,r,s,b,q in sorted(src,key=lambda r:int(r[4])%pack[r[2]]==0):
        if int(q)%pack[s]==0: dep(d,'receive','--date',dt,'--ref',r,s,b,str(int(q)//pack[s]))
        else:
            y,m,day=dt.split('-')
            w=f'{y}-{day}-{m}' if int(day)<=12 else dt
            with open(t+'/one.csv','w') as f: csv.writer(f).writerows([['date','ref','sku','bin','qty'],[w,r,s,b,q]])
            dep(d,'import',t+'/one.csv')
        new=log(d)
        assert new==cur+C([(dt,'receive',r,s,b,q,'')]),(d,'wanted',dt,r,s,b,q,'got',new-cur)
        cur=new
    return list((cur-start).elements())
with tempfile.TemporaryDirectory() as t:
    for f in ('depot','depot.store'): shutil.copy(D+'/'+f,t)
    n=book(t,t)
    if '--commit' in sys.argv: n=book(D,t)
    else: print('REHEARSAL ONLY',file=sys.stderr)
csv.writer(sys.stdout,lineterminator='\n').writerows([('date','ref','sku','bin','units')]+[(r[0],)+r[2:6] for r in n])
